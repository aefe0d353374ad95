apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: vision}
spec: {hard: {requests.nvidia.com/gpu: 12}}
---
apiVersion: v1
kind: Node
metadata:
  name: vision-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels:
    autoscaling.k8s.io/nodegroup: vision
    kubernetes.io/hostname: vision-1
    cloud.google.com/gke-accelerator: a10
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
