{{- if not (include "quotamark.guards" .) }}
{{- $host := dig "host" "namespace" "kubemark" .Values.config }}
{{- if eq $host .Values.namespace }}
  {{- fail "config.host.namespace must differ from namespace, because hollow nodes are privileged" }}
{{- end }}
{{- if .Values.createNamespaces }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $host }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quotamark
  namespace: {{ quote $host }}
rules:
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quotamark
  namespace: {{ quote $host }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quotamark}
subjects:
  - {kind: ServiceAccount, name: quotamark, namespace: {{ quote .Values.namespace }} }
{{- end }}
