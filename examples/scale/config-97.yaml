apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: pool
    minSize: ${SIZE*97/100}
    maxSize: ${SIZE*2}
    backend: ${BACKEND}
    node:
      resources: {cpu: 10, memory: 40Gi}
