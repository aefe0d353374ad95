apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: vision-v100
    minSize: 0
    maxSize: 20
    tenant: {namespace: vision}
    node:
      resources: {cpu: 8, memory: 52Gi}
      gpu: {type: nvidia-tesla-v100, count: 2}
