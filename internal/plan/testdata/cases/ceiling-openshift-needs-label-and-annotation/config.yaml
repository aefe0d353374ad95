apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: physics, maxSize: 30, tenant: {clusterQuota: physics}, node: {resources: {cpu: 8, memory: 32Gi}}}
