apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: studio, maxSize: 30, tenant: {clusterQuota: studio}, node: {resources: {cpu: 8, memory: 32Gi}}}
