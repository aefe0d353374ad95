apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: ingest}
spec: {hard: {requests.memory: 24Gi}}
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
metadata:
  name: writer-1
  namespace: ingest
  deletionTimestamp: "2025-03-10T08:45:00Z"
  deletionGracePeriodSeconds: 120
spec: {nodeName: general-1, containers: [{name: app, image: app, resources: {requests: {memory: 20Gi}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: writer-2, namespace: ingest, uid: writer-2, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {memory: 20Gi}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
