# The one learner. It takes corrections by spamd's TELL, and publishes the adapted model.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postsift-learner
spec:
  replicas: 1
  serviceName: postsift-learner
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: postsift
      app.kubernetes.io/component: learner
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10025
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: learner
          image: postsift
          env:
            - {name: POSTSIFT_SPAMD, value: "0.0.0.0:7830"}
            # The network policy narrows these to the pods that may teach.
            - {name: POSTSIFT_PEERS, value: &pods "10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16"}
            - {name: POSTSIFT_TELL_PEERS, value: *pods}
            - &state {name: POSTSIFT_STATE, value: /state/postsift}
            - {name: POSTSIFT_WORKERS, value: "1"}
            - {name: POSTSIFT_LOG_FORMAT, value: json}
          ports:
            - {name: spamd, containerPort: 7830}
            - {name: metrics, containerPort: 9785}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          resources: &resources
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
        - name: publisher
          image: postsift
          args: [corrections, publish, --watch, -o, /model/site.model]
          env: [*state]
          resources: *resources
          securityContext: *confined
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: model, mountPath: /model}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: model
          persistentVolumeClaim: {claimName: postsift-model}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    # SQLite needs a disk, not NFS.
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: postsift-learner
spec:
  selector:
    app.kubernetes.io/name: postsift
    app.kubernetes.io/component: learner
  ports:
    - {name: spamd, port: 783, targetPort: spamd}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: postsift-model
spec:
  # Add a storageClassName if the default class cannot be mounted on several nodes.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
