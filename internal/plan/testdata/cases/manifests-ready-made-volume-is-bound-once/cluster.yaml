apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: nfs}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: maps}
spec:
  replicas: 4
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: nfs, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    spec:
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: share}
spec: {storageClassName: nfs, accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, nfs: {server: files, path: /}}
