{{- if .Values.createNamespaces }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Values.namespace }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quotamark
  namespace: {{ quote .Values.namespace }}
