apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: small}
spec:
  resources: {gpu: {limit: 2}, cpu: {limit: -1}, memory: {limit: -1}}
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: large}
spec:
  resources: {gpu: {limit: 20}, cpu: {limit: -1}, memory: {limit: -1}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab, labels: {kai.scheduler/queue: small}}
spec:
  parallelism: 6
  template:
    metadata: {labels: {kai.scheduler/queue: large}}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]
