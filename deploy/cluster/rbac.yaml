# The provider's permissions in the cluster under test.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quotamark
rules:
  # The first five rules are for simulated nodes. deploy/guard/cluster removes them by position.
  # The provider labels its Nodes, removes their reservation taints, and deletes them.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch, delete]
  # Optional: gives pods the toleration for the nodes that are reserved for them.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  # Only the kwok backend needs these two.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [create]
  # Only a group with node.gpu.driver needs this.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [create]

  # Each grant lists the quotas. watch is optional; without it, each Refresh lists them too.
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [quota.kubesphere.io]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [quota.openshift.io]
    resources: [clusterresourcequotas]
    verbs: [list, watch]
  # Optional: the quotas of Capsule, Kueue, Volcano and KAI.
  - apiGroups: [capsule.clastix.io]
    resources: [tenants, globalresourcequotas]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh, scheduling.run.ai]
    resources: [queues, podgroups]
    verbs: [list, watch]
  # Optional: devices, and the claims on them.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # Optional: demand that is not a pod, read only if autoscalerFlags asks for it.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests, capacitybuffers]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch]
  # The objects from which usage and demand are computed.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # Optional: volumes' zones and nodes' attach limits.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  # Events tell tenants why their pods wait.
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
  # The ledger and the leader's Lease. RBAC cannot limit create to a name.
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
