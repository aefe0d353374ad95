apiVersion: quotamark/v1
kind: Config
profiles: {preset: statcan}
nodeGroups:
  - name: gpu
    maxSize: 10
    tenant: {namespace: forecasting}
    node:
      resources: {cpu: 12, memory: 96Gi}
      gpu: {type: nvidia-tesla-v100, count: 2}
