# The replicas that scan mail. They are identical, and keep all their state in PostgreSQL.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postsift
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: postsift
      app.kubernetes.io/component: replica
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # The Service "postsift" would add variables named POSTSIFT_*.
      enableServiceLinks: false
      # The pause below, then 60 seconds for mail in flight.
      terminationGracePeriodSeconds: 80
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: postsift
          image: postsift
          env:
            - {name: POSTSIFT_CONFIG, value: /etc/postsift/postsift.toml}
            - name: POSTSIFT_STATE
              valueFrom:
                secretKeyRef: {name: postsift-database, key: url}
          ports:
            - {name: milter, containerPort: 10027}
            - {name: spamd, containerPort: 7830}
            - {name: teach, containerPort: 7831}
            - {name: metrics, containerPort: 9785}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          lifecycle:
            # Keep taking connections until every node has stopped sending them.
            preStop:
              exec: {command: [sleep, "10"]}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/postsift, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: postsift}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: postsift
spec:
  selector:
    app.kubernetes.io/name: postsift
    app.kubernetes.io/component: replica
  ports:
    - {name: milter, port: 10027, targetPort: milter}
    - {name: spamd, port: 783, targetPort: spamd}
    - {name: teach, port: 7831, targetPort: teach}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: postsift
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: postsift
      app.kubernetes.io/component: replica
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: postsift
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: postsift}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
