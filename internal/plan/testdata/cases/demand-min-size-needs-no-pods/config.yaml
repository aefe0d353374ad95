apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: warm, maxSize: 30, minSize: 4, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: cold, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}}}
