{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quotamark
  namespace: {{ quote .Values.namespace }}
  {{- with .Values.podMonitor.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: quotamark
  podMetricsEndpoints:
    - port: metrics
      interval: {{ quote .Values.podMonitor.interval }}
      # Keeps a quota's label namespace, which the pod's own would replace.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quotamark
  namespace: {{ quote .Values.namespace }}
  {{- with .Values.prometheusRule.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- .Files.Get "files/alerts.yaml" | trimSuffix "\n" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: quotamark-dashboard
  namespace: {{ quote .Values.namespace }}
  {{- with .Values.dashboard.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  quotamark.json: | {{- .Files.Get "files/dashboard.json" | trimSuffix "\n" | nindent 4 }}
{{- end }}
