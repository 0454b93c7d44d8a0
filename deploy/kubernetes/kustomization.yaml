apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: postsift
resources:
  - namespace.yaml
  - replicas.yaml
  - console.yaml
  - network-policy.yaml
# A change to this file gives the ConfigMap a new name, and so replaces the pods one by one.
configMapGenerator:
  - name: postsift
    files: [postsift.toml]
images:
  # The image of deploy/docker/Dockerfile, where your cluster can pull it.
  - name: postsift
    newName: registry.example.org/postsift
    newTag: 0.1.0
