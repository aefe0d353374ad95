apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: orders}
spec: {hard: {pods: 200}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: block.example.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [north, west]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: journal, namespace: orders}
spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata: {name: postgres, namespace: orders, uid: postgres, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: journal}}]
  containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
