apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: q}
spec: {capability: {nvidia.com/gpu: 6}}
status: {state: Closing}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab, annotations: {scheduling.volcano.sh/queue-name: q}}
spec:
  parallelism: 2
  template:
    metadata: {}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 2}}}]
