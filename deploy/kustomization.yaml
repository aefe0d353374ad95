# One cluster that is both the host and the cluster under test. For two clusters,
# apply account and host to the one, and account and cluster to the other.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account
  - cluster
  - host
