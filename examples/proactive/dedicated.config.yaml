apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: pool
    maxSize: ${MAX_SIZE}
    tenant: {namespace: web}
    node:
      resources: {cpu: 4, memory: 16Gi}
