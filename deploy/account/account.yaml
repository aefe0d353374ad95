apiVersion: v1
kind: Namespace
metadata:
  name: quotamark
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quotamark
  namespace: quotamark
