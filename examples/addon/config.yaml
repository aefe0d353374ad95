apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: pool
    minSize: 4
    maxSize: 4
    node:
      resources: {cpu: 16, memory: 64Gi}
