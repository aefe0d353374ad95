apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: pool
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 2}}
