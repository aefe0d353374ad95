apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: sales, maxSize: 30, tenant: {namespace: sales}, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: handed-over, maxSize: 30, tenant: {namespace: support}, node: {resources: {cpu: 8, memory: 32Gi}}}
