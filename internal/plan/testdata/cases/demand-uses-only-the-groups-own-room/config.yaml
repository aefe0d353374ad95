apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: blue, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: green, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}}}
