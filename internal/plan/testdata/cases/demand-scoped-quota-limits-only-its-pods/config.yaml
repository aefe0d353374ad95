apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: ci, maxSize: 30, tenant: {namespace: ci}, node: {resources: {cpu: 8, memory: 32Gi}}}
