apiVersion: v1
kind: Namespace
metadata: {name: maps, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: v1
kind: Namespace
metadata: {name: text, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: ResourcePool
metadata: {name: gpus}
spec:
  selectors: [{matchLabels: {capsule.clastix.io/tenant: lab}}]
  quota: {hard: {requests.nvidia.com/gpu: 20}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: capsule-pool-gpus, namespace: maps}
spec: {hard: {requests.nvidia.com/gpu: 6}}
