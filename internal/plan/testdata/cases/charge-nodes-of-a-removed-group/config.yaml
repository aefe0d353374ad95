apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: billing-gen2, maxSize: 30, tenant: {namespace: billing}, node: {resources: {cpu: 8, memory: 32Gi}}}
