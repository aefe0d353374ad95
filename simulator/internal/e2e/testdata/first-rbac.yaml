# The rights that the first release shipped. Every later provider must work under them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quotamark
rules:
  # Quotas are read anew for each decision.
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [list]
  - apiGroups: [quota.kubesphere.io]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [quota.openshift.io]
    resources: [clusterresourcequotas]
    verbs: [list]
  # Usage and demand.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # It labels and removes its Nodes. The kwok backend also needs create.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quotamark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quotamark}
subjects:
  - {kind: ServiceAccount, name: quotamark, namespace: quotamark}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quotamark
  namespace: quotamark
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [quotamark-ledger]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [quotamark]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quotamark
  namespace: quotamark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quotamark}
subjects:
  - {kind: ServiceAccount, name: quotamark, namespace: quotamark}
