apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [north]}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: maps}
spec:
  replicas: 4
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    spec:
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]
