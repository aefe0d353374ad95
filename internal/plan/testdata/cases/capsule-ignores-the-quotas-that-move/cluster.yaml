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
spec: {hard: {requests.nvidia.com/gpu: 2}}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: capsule-lab-0
  namespace: text
  labels: {capsule.clastix.io/tenant: lab, capsule.clastix.io/resource-quota: "0"}
  annotations: {quota.capsule.clastix.io/hard-requests.nvidia.com_gpu: "10"}
spec: {hard: {requests.nvidia.com/gpu: 10}}
---
apiVersion: v1
kind: Pod
metadata: {name: in, namespace: text}
spec:
  nodeName: elsewhere
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 4}}}]
status: {phase: Running}
