apiVersion: v1
kind: Namespace
metadata: {name: maps}
---
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: {name: lab}
spec:
  resourceQuotas:
    scope: Tenant
    items:
      - hard: {requests.nvidia.com/gpu: 10}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: capsule-lab-0
  namespace: maps
  labels: {capsule.clastix.io/tenant: lab, capsule.clastix.io/resource-quota: "0"}
  annotations: {quota.capsule.clastix.io/hard-requests.nvidia.com_gpu: "10"}
spec: {hard: {requests.nvidia.com/gpu: 10}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 20
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]
