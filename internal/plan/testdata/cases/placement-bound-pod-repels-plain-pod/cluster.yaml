apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: trading}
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
metadata: {name: matcher, namespace: trading}
spec:
  nodeName: north-1
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: compiler}}}
  containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: ticker, namespace: trading}
spec:
  nodeName: south-1
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: backup}}}
  containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]
status: {phase: Running}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: compiler, namespace: trading}
spec:
  replicas: 1
  selector: {matchLabels: {app: compiler}}
  template:
    metadata: {labels: {app: compiler}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]}
