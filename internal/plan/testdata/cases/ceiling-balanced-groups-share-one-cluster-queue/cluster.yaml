apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: stream}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors: [{name: any, resources: [{name: cpu, nominalQuota: 72}]}]
---
apiVersion: v1
kind: Node
metadata:
  name: north-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: north, kubernetes.io/hostname: north-1, topology.kubernetes.io/zone: north}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Node
metadata:
  name: north-2
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: north, kubernetes.io/hostname: north-2, topology.kubernetes.io/zone: north}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
