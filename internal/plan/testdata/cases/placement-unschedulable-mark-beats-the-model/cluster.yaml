# Nothing in these files explains why the gateway is Unschedulable.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: edge}
spec: {hard: {pods: 200}}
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
  name: south-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: south, kubernetes.io/hostname: south-1, topology.kubernetes.io/zone: south}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata: {name: portal, namespace: edge}
spec: {nodeName: north-1, containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: gateway, namespace: edge, uid: gateway, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 1}}, ports: [{containerPort: 8443, hostPort: 8443}]}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
