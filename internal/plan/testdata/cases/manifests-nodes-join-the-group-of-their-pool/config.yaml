apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: web
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}}
  - name: web-spot
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, labels: {cloud.google.com/gke-spot: 'true'}}
  - name: infra
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}}
  - name: batch-north
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, labels: {karpenter.sh/nodepool: batch, topology.kubernetes.io/zone: north}}
  - name: batch-south
    maxSize: 30
    node: {resources: {cpu: 16, memory: 64Gi}, labels: {karpenter.sh/nodepool: batch, topology.kubernetes.io/zone: south}}
