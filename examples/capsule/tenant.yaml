apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata:
  name: research
spec:
  owners:
    - {kind: Group, name: research}
  resourceQuotas:
    scope: Tenant
    items:
      - hard: {requests.nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
  labels: {capsule.clastix.io/tenant: research}
---
apiVersion: v1
kind: Namespace
metadata:
  name: text
  labels: {capsule.clastix.io/tenant: research}
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels: {capsule.clastix.io/tenant: research}
