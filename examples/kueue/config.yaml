apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: vision
    maxSize: 20
    backend: kwok
    tenant: {clusterQueue: vision}
    node: &a100
      resources: {cpu: 48, memory: 340Gi}
      gpu: {type: nvidia-tesla-a100, count: 4}
  - name: speech
    maxSize: 20
    backend: kwok
    tenant: {clusterQueue: speech}
    node: *a100
