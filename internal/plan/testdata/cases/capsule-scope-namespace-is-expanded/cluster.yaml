apiVersion: v1
kind: Namespace
metadata: {name: maps, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: v1
kind: Namespace
metadata: {name: text, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: {name: lab}
spec:
  resourceQuotas:
    scope: Namespace
    items:
      - hard: {requests.nvidia.com/gpu: 4}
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
apiVersion: batch/v1
kind: Job
metadata: {name: b, namespace: text}
spec:
  parallelism: 6
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
