apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: north
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 2}, labels: {topology.kubernetes.io/zone: north}}
  - name: south
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 2}, labels: {topology.kubernetes.io/zone: south}}
