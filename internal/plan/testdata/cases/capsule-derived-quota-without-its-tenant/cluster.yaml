apiVersion: v1
kind: Namespace
metadata: {name: maps, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: v1
kind: Namespace
metadata: {name: text, labels: {capsule.clastix.io/tenant: lab}}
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
apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: solo}
spec: {hard: {requests.nvidia.com/gpu: 4}}
