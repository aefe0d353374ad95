# The DaemonSet's pod was given more than its template asks for.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: video}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metrics, namespace: kube-system}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 250m}}}]}
---
apiVersion: v1
kind: Node
metadata:
  name: compact-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: compact, kubernetes.io/hostname: compact-1}
status:
  allocatable: {cpu: 4, memory: 16Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: metrics-compact-1
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: metrics, uid: metrics, controller: true}]
spec: {nodeName: compact-1, containers: [{name: app, image: app, resources: {requests: {cpu: 900m}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: encoder, namespace: video, uid: encoder, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 3500m}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
