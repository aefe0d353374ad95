apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100, requests.storage: 25Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: maps}
spec:
  replicas: 4
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: unknown, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    spec:
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]
