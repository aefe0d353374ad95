apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {requests.nvidia.com/gpu: 8}}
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
apiVersion: v1
kind: Pod
metadata: {name: huge, namespace: maps}
spec:
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 6}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
