apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: compact, maxSize: 30, node: {resources: {cpu: 4, memory: 16Gi}}}
  - {name: roomy, maxSize: 30, node: {resources: {cpu: 16, memory: 64Gi}}}
