apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: graph}
spec: {hard: {pods: 200}}
---
apiVersion: v1
kind: Node
metadata:
  name: general-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: general, kubernetes.io/hostname: general-1}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata: {name: ranker, namespace: graph, uid: ranker, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {memory: 20Gi}}}]}
status: {phase: Pending, nominatedNodeName: general-1}
---
apiVersion: v1
kind: Pod
metadata: {name: importer, namespace: graph, uid: importer, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {memory: 16Gi}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
