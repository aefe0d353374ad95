apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {count/pods: 4, pods: 3}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 6
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: x, namespace: maps}
spec:
  containers: [{name: main, image: none, resources: {}}]
status: {phase: Succeeded}
---
apiVersion: v1
kind: Pod
metadata: {name: y, namespace: maps}
spec:
  containers: [{name: main, image: none, resources: {}}]
status: {phase: Succeeded}
