apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: speech}
spec: {hard: {requests.cpu: 96, requests.memory: 500G, requests.nvidia.com/gpu: 8, pods: 40, services.loadbalancers: 0}}
---
apiVersion: v1
kind: Node
metadata:
  name: trainer-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: trainer, kubernetes.io/hostname: trainer-1}
status:
  allocatable: {cpu: 12, memory: 96Gi, nvidia.com/gpu: 4, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
