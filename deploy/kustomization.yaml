# Deploys to one cluster that is both the host and the cluster under test. For two clusters,
# apply account and host to the host cluster, and account and cluster to the cluster under test.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account
  - cluster
  - host
