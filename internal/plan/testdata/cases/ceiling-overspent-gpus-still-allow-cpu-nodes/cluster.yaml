# The GPU limit was cut after both nodes had been added.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: protein}
spec: {hard: {requests.cpu: 80, requests.nvidia.com/gpu: 6}}
---
apiVersion: v1
kind: Node
metadata:
  name: fold-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: fold, kubernetes.io/hostname: fold-1}
status:
  allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: fold-2
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: fold, kubernetes.io/hostname: fold-2}
status:
  allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
