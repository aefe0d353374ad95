apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: ads}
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
kind: Pod
metadata: {name: cache-north, namespace: ads}
spec: {nodeName: north-1, containers: [{name: app, image: app, resources: {requests: {cpu: 7}}}]}
status: {phase: Running}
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
metadata: {name: cache-south, namespace: ads}
spec: {nodeName: south-1, containers: [{name: app, image: app, resources: {requests: {cpu: 7}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Node
metadata:
  name: west-1
  creationTimestamp: "2025-03-10T08:00:00Z"
  labels: {autoscaling.k8s.io/nodegroup: west, kubernetes.io/hostname: west-1, topology.kubernetes.io/zone: west}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-03-10T08:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata: {name: cache-west, namespace: ads}
spec: {nodeName: west-1, containers: [{name: app, image: app, resources: {requests: {cpu: 7}}}]}
status: {phase: Running}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bidder, namespace: ads}
spec:
  replicas: 6
  selector: {matchLabels: {app: bidder}}
  template:
    metadata: {labels: {app: bidder}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: bidder}}
      containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]
