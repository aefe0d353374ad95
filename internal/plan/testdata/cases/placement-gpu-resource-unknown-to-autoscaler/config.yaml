apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: sliced
    maxSize: 6
    node: {resources: {cpu: 8, memory: 32Gi}, gpu: {type: t4-shared, count: 4, resource: nvidia.com/gpu.shared}}
  - name: radeon
    maxSize: 3
    node: {resources: {cpu: 8, memory: 32Gi}, gpu: {type: mi210, count: 2, resource: amd.com/gpu}}
