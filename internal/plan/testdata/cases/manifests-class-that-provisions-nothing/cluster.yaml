apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: maps}
spec:
  replicas: 4
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    spec:
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]
