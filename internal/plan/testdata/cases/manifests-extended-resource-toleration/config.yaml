apiVersion: quotamark/v1
kind: Config
extendedResourceToleration: true
nodeGroups:
  - name: pool
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 2}, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
