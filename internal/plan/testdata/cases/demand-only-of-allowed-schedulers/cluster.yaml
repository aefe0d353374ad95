apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: lab}
spec: {hard: {pods: 50}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab}
spec:
  parallelism: 2
  template:
    metadata: {}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 2}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: y, namespace: lab}
spec:
  parallelism: 5
  template:
    metadata: {}
    spec:
      restartPolicy: Never
      schedulerName: other
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 2}}}]
