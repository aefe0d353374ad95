apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {requests.memory: 1Ti}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: b, namespace: maps}
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {requests: {memory: 1Gi}}}]
