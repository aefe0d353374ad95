apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "quotamark.configName" . }}
  namespace: {{ quote .Values.namespace }}
data:
  config.yaml: | {{- include "quotamark.config" . | trimSuffix "\n" | nindent 4 }}
