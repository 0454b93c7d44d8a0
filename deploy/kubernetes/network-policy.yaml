# A namespace gets in, or may be reached, by its label. All else is shut, in both directions.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns-and-database
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postsift}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector:
            matchLabels: {postsift/database: "true"}
        # For a database outside the cluster:
        # - ipBlock: {cidr: 192.0.2.20/32}
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: replicas
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: postsift
      app.kubernetes.io/component: replica
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {postsift/scan: "true"}
      ports: [{port: milter}, {port: spamd}]
    - from:
        - namespaceSelector:
            matchLabels: {postsift/teach: "true"}
      ports: [{port: teach}]
    - from:
        - namespaceSelector:
            matchLabels: {postsift/monitor: "true"}
      ports: [{port: metrics}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: console
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: postsift
      app.kubernetes.io/component: console
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {postsift/console: "true"}
      ports: [{port: web}]
  egress:
    # Released mail and digests go to release_to.
    - to:
        - namespaceSelector:
            matchLabels: {postsift/release: "true"}
      ports: [{port: 10026}]
