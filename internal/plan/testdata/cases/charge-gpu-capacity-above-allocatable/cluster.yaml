apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: vision}
spec: {hard: {requests.nvidia.com/gpu: 22}}
---
apiVersion: v1
kind: Node
metadata:
  name: vision-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels:
    autoscaling.k8s.io/nodegroup: vision
    kubernetes.io/hostname: vision-1
    cloud.google.com/gke-accelerator: a100
status:
  capacity: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 8, pods: 110}
  allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 5, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
