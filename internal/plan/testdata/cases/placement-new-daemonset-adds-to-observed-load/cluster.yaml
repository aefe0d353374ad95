# The metrics DaemonSet runs already, and the scanner is yet to be applied.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: video}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metrics, namespace: kube-system, uid: metrics}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]}
status: {desiredNumberScheduled: 1, currentNumberScheduled: 1, numberReady: 1}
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
  name: metrics-general-1
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: metrics, uid: metrics, controller: true}]
spec: {nodeName: general-1, containers: [{name: app, image: app, resources: {requests: {cpu: 1500m}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: origin, namespace: video}
spec: {nodeName: general-1, containers: [{name: app, image: app, resources: {requests: {cpu: 4500m}}}]}
status: {phase: Running}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: scanner, namespace: kube-system}
spec:
  selector: {matchLabels: {app: scanner}}
  template:
    metadata: {labels: {app: scanner}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: encoder, namespace: video}
spec:
  replicas: 4
  selector: {matchLabels: {app: encoder}}
  template:
    metadata: {labels: {app: encoder}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 2500m}}}]}
