apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: standard, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: highmem, maxSize: 30, node: {resources: {cpu: 8, memory: 64Gi}}}
