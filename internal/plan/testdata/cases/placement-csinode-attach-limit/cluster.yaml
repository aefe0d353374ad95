# The standby is only proposed, so no mark from the scheduler tells that a node is unfit for it.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: orders}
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
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: north-1}
spec: {drivers: [{name: block.example.com, nodeID: north-1, allocatable: {count: 1}}]}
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
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: south-1}
spec: {drivers: [{name: block.example.com, nodeID: south-1, allocatable: {count: 1}}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-primary}
spec:
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: orders, name: primary}
  csi: {driver: block.example.com, volumeHandle: primary}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: primary, namespace: orders, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: pv-primary, accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: primary, namespace: orders}
spec:
  nodeName: north-1
  volumes: [{name: data, persistentVolumeClaim: {claimName: primary}}]
  containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]
status: {phase: Running}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-standby}
spec:
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: orders, name: standby}
  csi: {driver: block.example.com, volumeHandle: standby}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: standby, namespace: orders, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: pv-standby, accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: standby, namespace: orders}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: standby}}]
  containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]
