# The provider's permissions in the host cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: kubemark
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quotamark
  namespace: kubemark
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
  namespace: kubemark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quotamark}
subjects:
  - {kind: ServiceAccount, name: quotamark, namespace: quotamark}
