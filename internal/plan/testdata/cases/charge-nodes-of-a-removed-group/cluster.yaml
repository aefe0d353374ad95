apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: billing}
spec: {hard: {requests.memory: 256Gi}}
---
apiVersion: v1
kind: Node
metadata:
  name: gen1-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: billing-gen1, kubernetes.io/hostname: gen1-1, quotamark/tenant: billing}
status:
  allocatable: {cpu: 8, memory: 64Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: gen1-2
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: billing-gen1, kubernetes.io/hostname: gen1-2, quotamark/tenant: billing}
status:
  allocatable: {cpu: 8, memory: 64Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
