apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: q}
spec:
  resources: {gpu: {limit: 4}, cpu: {limit: -1}, memory: {limit: -1}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab}
spec:
  parallelism: 6
  template:
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]
