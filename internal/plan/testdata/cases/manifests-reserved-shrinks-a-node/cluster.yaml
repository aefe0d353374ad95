apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: text}
spec: {hard: {requests.cpu: 45}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {requests: {cpu: 8}}}]
