apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: etl, maxSize: 30, tenant: {namespace: etl}, node: {resources: {cpu: 8, memory: 32Gi}}}
