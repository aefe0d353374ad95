# The group handed-over belonged to sales before it was given to support.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: sales}
spec: {hard: {requests.cpu: 40}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: support}
spec: {hard: {requests.cpu: 56}}
---
apiVersion: v1
kind: Node
metadata:
  name: labelled-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: handed-over, kubernetes.io/hostname: labelled-1, quotamark/tenant: sales}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: labelled-2
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: handed-over, kubernetes.io/hostname: labelled-2, quotamark/tenant: sales}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: unlabelled
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: handed-over, kubernetes.io/hostname: unlabelled}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
