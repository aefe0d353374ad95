# Checkout's own quota would allow 9 nodes.
apiVersion: v1
kind: Namespace
metadata: {name: checkout, labels: {kubesphere.io/workspace: retail}}
---
apiVersion: v1
kind: Namespace
metadata: {name: catalog, labels: {kubesphere.io/workspace: retail}}
---
apiVersion: quota.kubesphere.io/v1alpha2
kind: ResourceQuota
metadata: {name: retail}
spec: {selector: {kubesphere.io/workspace: retail}, quota: {hard: {limits.memory: 320Gi}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: checkout}
spec: {hard: {requests.memory: 288Gi}}
---
apiVersion: v1
kind: Node
metadata:
  name: catalog-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: catalog, kubernetes.io/hostname: catalog-1}
status:
  allocatable: {cpu: 8, memory: 64Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: catalog-2
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: catalog, kubernetes.io/hostname: catalog-2}
status:
  allocatable: {cpu: 8, memory: 64Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
