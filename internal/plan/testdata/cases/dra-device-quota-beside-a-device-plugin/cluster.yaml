apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {gpu.nvidia.com.deviceclass.resource.k8s.io/devices: 4}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: text}
spec: {hard: {requests.nvidia.com/gpu: 2}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 10
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
