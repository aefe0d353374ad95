{{/* quotamark.guards is not empty if the provider guards real nodes. */}}
{{- define "quotamark.guards" -}}
{{- if .Values.config.upstream }}true{{ end -}}
{{- end -}}

{{/* quotamark.config is the text of the configuration file, which ends in a newline. */}}
{{- define "quotamark.config" -}}
{{- if .Values.config -}}
  {{- include "quotamark.checkConfig" . -}}
  {{- $header := dict "apiVersion" "quotamark/v1" "kind" "Config" "cluster" (dict "namespace" .Values.namespace) -}}
  {{- mergeOverwrite $header (deepCopy .Values.config) | toYaml | printf "%s\n" -}}
{{- else -}}
  {{- .Files.Get "files/config.yaml" | replace "namespace: quotamark" (toYaml (dict "namespace" .Values.namespace)) -}}
{{- end -}}
{{- end -}}

{{/* quotamark.checkConfig refuses a configuration that the chart's permissions would not fit. */}}
{{- define "quotamark.checkConfig" -}}
{{- $config := .Values.config -}}
{{- if eq (empty $config.upstream) (empty $config.nodeGroups) -}}
  {{- fail "config must have exactly one of nodeGroups and upstream" -}}
{{- end -}}
{{- if and $config.upstream (not $config.upstream.address) -}}
  {{- fail "config.upstream.address is required, because the chart runs serve" -}}
{{- end -}}
{{- if ne (dig "cluster" "namespace" .Values.namespace $config) .Values.namespace -}}
  {{- fail "config.cluster.namespace must equal namespace, where the chart grants access to the ledger" -}}
{{- end -}}
{{- end -}}

{{/* quotamark.configName ends in a hash of the configuration, so that a change replaces the pod. */}}
{{- define "quotamark.configName" -}}
quotamark-config-{{ include "quotamark.config" . | sha256sum | trunc 10 }}
{{- end -}}
