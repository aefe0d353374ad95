apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: lab}
spec: {hard: {pods: 200}}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  namespace: lab
  annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 3
    workerTemplate: {spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]}}
