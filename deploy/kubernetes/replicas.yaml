# The replicas that scan mail. They keep nothing, and read the model that the learner publishes.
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
      initContainers:
        - name: wait-for-model
          image: postsift
          command: [sh, -c, "until [ -e /model/site.model ]; do sleep 1; done"]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
      containers:
        - name: postsift
          image: postsift
          env:
            - {name: POSTSIFT_MILTER, value: "0.0.0.0:10027"}
            - {name: POSTSIFT_SPAMD, value: "0.0.0.0:7830"}
            # The network policy narrows this to the mail servers.
            - {name: POSTSIFT_PEERS, value: "10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16"}
            - {name: POSTSIFT_MODEL, value: /model/site.model}
            - {name: POSTSIFT_STATE, value: ""}
            - {name: POSTSIFT_WORKERS, value: "1"}
            - {name: POSTSIFT_LOG_FORMAT, value: json}
          ports:
            - {name: milter, containerPort: 10027}
            - {name: spamd, containerPort: 7830}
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
          securityContext: *confined
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: model
          persistentVolumeClaim: {claimName: postsift-model, readOnly: true}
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
