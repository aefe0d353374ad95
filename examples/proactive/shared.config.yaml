apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: pool
    maxSize: ${MAX_SIZE}
    node:
      resources: {cpu: 4, memory: 16Gi}
