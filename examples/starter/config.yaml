apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: team-gpu
    maxSize: 20
    tenant: {namespace: team}  # leave out for a shared group
    backend: kwok              # or kubemark, for a real kubelet on each node
    node:
      resources: {cpu: 16, memory: 64Gi}
      gpu: {type: nvidia-tesla-v100, count: 4}
