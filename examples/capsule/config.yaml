apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: research
    maxSize: 20
    backend: kwok
    tenant: {clusterQuota: research}
    node:
      resources: {cpu: 48, memory: 340Gi}
      gpu: {type: nvidia-tesla-a100, count: 4}
