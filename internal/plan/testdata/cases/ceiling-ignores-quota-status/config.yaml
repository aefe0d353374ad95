apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: index, maxSize: 30, tenant: {namespace: search}, node: {resources: {cpu: 4, memory: 30Gi}}}
