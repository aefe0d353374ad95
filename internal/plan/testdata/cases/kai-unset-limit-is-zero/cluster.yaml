apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: q}
spec:
  resources: {gpu: {limit: 8}, memory: {limit: -1}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab}
spec:
  parallelism: 2
  template:
    metadata: {labels: {kai.scheduler/queue: q}}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1, cpu: 1}}}]
