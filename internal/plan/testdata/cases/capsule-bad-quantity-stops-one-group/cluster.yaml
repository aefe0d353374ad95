apiVersion: v1
kind: Namespace
metadata: {name: maps, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: v1
kind: Namespace
metadata: {name: text, labels: {capsule.clastix.io/tenant: lab}}
---
apiVersion: v1
kind: Namespace
metadata: {name: solo}
---
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: {name: lab}
spec:
  resourceQuotas:
    scope: Tenant
    items:
      - hard: {requests.nvidia.com/gpu: many}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: solo}
spec: {hard: {requests.nvidia.com/gpu: 4}}
