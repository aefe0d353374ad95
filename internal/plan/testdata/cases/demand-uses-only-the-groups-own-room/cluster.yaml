apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: mail}
spec: {hard: {pods: 200}}
---
apiVersion: v1
kind: Node
metadata:
  name: blue-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: blue, kubernetes.io/hostname: blue-1}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata: {name: spool, namespace: mail}
spec: {nodeName: blue-1, containers: [{name: app, image: app, resources: {requests: {memory: 16Gi}}}]}
status: {phase: Running}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: filter, namespace: mail}
spec:
  replicas: 10
  selector: {matchLabels: {app: filter}}
  template:
    metadata: {labels: {app: filter}}
    spec: {containers: [{name: app, image: app, resources: {requests: {memory: 8Gi}}}]}
