apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: postsift
resources:
  - namespace.yaml
  - replicas.yaml
  - learner.yaml
  - network-policy.yaml
images:
  # The image of deploy/docker/Dockerfile, where your cluster can pull it.
  - name: postsift
    newName: registry.example.org/postsift
    newTag: 0.1.0
