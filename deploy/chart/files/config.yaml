apiVersion: quotamark/v1
kind: Config
cluster:
  namespace: quotamark
  # For a separate cluster under test, fill the Secret quotamark-kubeconfig and set:
  # kubeconfig: /etc/quotamark/cluster/kubeconfig
host:
  inCluster: true
kubemark:
  image: kubemark  # your build of Kubernetes' cmd/kubemark
nodeGroups:
  - name: pool
    maxSize: 10
    node:
      resources: {cpu: 4, memory: 16Gi}
