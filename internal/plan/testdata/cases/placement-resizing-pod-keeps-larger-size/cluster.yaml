apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: games}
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
metadata: {name: lobby, namespace: games}
spec: {nodeName: general-1, resources: {requests: {memory: 8Gi}}, containers: [{name: app, image: app}]}
status: {phase: Running, allocatedResources: {memory: 24Gi}, resources: {requests: {memory: 24Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: arena, namespace: games}
spec:
  replicas: 1
  selector: {matchLabels: {app: arena}}
  template:
    metadata: {labels: {app: arena}}
    spec: {containers: [{name: app, image: app, resources: {requests: {memory: 16Gi}}}]}
