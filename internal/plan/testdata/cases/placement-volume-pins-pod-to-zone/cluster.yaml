apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: orders}
spec: {hard: {pods: 200}}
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
kind: PersistentVolume
metadata: {name: pv-journal}
spec:
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: orders, name: journal}
  csi: {driver: block.example.com, volumeHandle: journal}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [west]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: journal, namespace: orders, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: pv-journal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: postgres, namespace: orders, uid: postgres, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: journal}}]
  containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
