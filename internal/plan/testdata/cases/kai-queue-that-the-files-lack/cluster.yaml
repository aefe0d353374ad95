apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab}
spec:
  parallelism: 6
  template:
    metadata: {labels: {kai.scheduler/queue: q}}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]
