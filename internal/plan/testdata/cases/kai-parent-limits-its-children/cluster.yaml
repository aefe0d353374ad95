apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: dept}
spec:
  resources: {gpu: {limit: 8}, cpu: {limit: -1}, memory: {limit: -1}}
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: one}
spec:
  parentQueue: dept
  resources: {gpu: {limit: 6}, cpu: {limit: -1}, memory: {limit: -1}}
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: two}
spec:
  parentQueue: dept
  resources: {gpu: {limit: 6}, cpu: {limit: -1}, memory: {limit: -1}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab}
spec:
  parallelism: 6
  template:
    metadata: {labels: {kai.scheduler/queue: one}}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: y, namespace: lab}
spec:
  parallelism: 6
  template:
    metadata: {labels: {kai.scheduler/queue: two}}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]
