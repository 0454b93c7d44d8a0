# A namespace gets in by its label. postsift connects to nothing, so nothing gets out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics-only
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {postsift/monitor: "true"}
      ports: [{port: metrics}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scan
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: replica}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {postsift/scan: "true"}
      ports: [{port: milter}, {port: spamd}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: teach
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: learner}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {postsift/teach: "true"}
      ports: [{port: spamd}]
