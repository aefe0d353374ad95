apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: q}
spec: {capability: {nvidia.com/gpu: 6}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: g, namespace: lab}
spec: {queue: q, minMember: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: x, namespace: lab}
spec:
  parallelism: 5
  template:
    metadata: {annotations: {scheduling.k8s.io/group-name: g}}
    spec:
      restartPolicy: Never
      containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 2}}}]
