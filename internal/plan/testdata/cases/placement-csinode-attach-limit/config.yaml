apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: north, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}, labels: {topology.kubernetes.io/zone: north}}}
  - {name: south, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}, labels: {topology.kubernetes.io/zone: south}}}
