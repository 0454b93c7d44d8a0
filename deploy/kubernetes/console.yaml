# The one console. Mail does not pass through it, so it may be down without harm.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postsift-console
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: postsift
      app.kubernetes.io/component: console
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: postsift
          args: [console]
          env:
            - {name: POSTSIFT_CONFIG, value: /etc/postsift/postsift.toml}
            - {name: POSTSIFT_WEB, value: "0.0.0.0:9786"}
            - name: POSTSIFT_STATE
              valueFrom:
                secretKeyRef: {name: postsift-database, key: url}
          ports:
            - {name: web, containerPort: 9786}
          startupProbe:
            httpGet: {path: /healthz, port: web}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: web}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 256Mi}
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
  name: postsift-console
spec:
  selector:
    app.kubernetes.io/name: postsift
    app.kubernetes.io/component: console
  ports:
    - {name: web, port: 9786, targetPort: web}
