package support

import "slices"

const capsuleGroup = "capsule.clastix.io"

var (
	capsuleTenants  = kinds(capsuleGroup, "v1beta2 v1beta1", "Tenant")
	capsuleGlobals  = kinds(capsuleGroup, "v1beta2", "GlobalResourceQuota")
	capsulePools    = kinds(capsuleGroup, "v1beta2", "ResourcePool")
	capsuleClaims   = kinds(capsuleGroup, "v1beta2", "ResourcePoolClaim")
	kubeflowTenants = kinds("kubeflow.org", "v1 v1beta1", "Profile")
	clusterQuotas   = slices.Concat(
		kinds("quota.openshift.io", "v1", "ClusterResourceQuota"),
		kinds("quota.kubesphere.io", "v1alpha2", "ResourceQuota"),
	)
)

const noBearingOnPods = "it affects neither a pod's size nor its place"

var tenancyRows = []Row{
	{
		Levels: simulated, Kinds: slices.Concat(
			clusterQuotas, kubeflowTenants, capsuleTenants, capsuleGlobals, capsulePools, capsuleClaims,
		),
	},
	{
		Levels: harmless, Note: "it holds owners or records, and no limit",
		Kinds: slices.Concat(
			kinds("tenant.kubesphere.io", "", "Workspace WorkspaceTemplate"),
			kinds("quota.openshift.io", "", "AppliedClusterResourceQuota"),
			kinds(capsuleGroup, "", "TenantOwner RuleStatus QuantityLedger"),
		),
	},
	{Levels: unplayed, Kinds: kinds(capsuleGroup, "", "CustomQuota GlobalCustomQuota"), Note: noLimits},
	{
		Levels: unplayed, Kinds: kinds("management.cattle.io", "", "Project"),
		Note: "only the quota annotation of each namespace counts",
	},
	{Levels: simulated, Kinds: clusterQuotas, Fields: "spec.selector spec.quota"},
	{Levels: simulated, Kinds: kubeflowTenants, Fields: "spec.resourceQuotaSpec"},
	{Levels: harmless, Kinds: kubeflowTenants, Fields: "spec.owner spec.plugins", Note: noBearingOnPods},
	{
		Levels: simulated, Kinds: capsuleTenants,
		Fields: "spec.resourceQuotas spec.rules.quota spec.rules.namespaceSelector",
	},
	{
		Levels: unplayed, Kinds: capsuleTenants, Fields: "spec.nodeSelector",
		Note: "the pods may go to any node; add it to the pods",
	},
	{
		Levels: unplayed, Kinds: capsuleTenants, Fields: "spec.limitRanges.items",
		Note: "the pods lack its defaults; add them as LimitRanges",
	},
	{
		Levels: unplayed, Kinds: capsuleTenants, Unless: "false",
		Fields: under("spec.", "cordoned priorityClasses runtimeClasses storageClasses deviceClasses"),
		Note:   "no pod is refused for it",
	},
	{
		Levels: unplayed, Kinds: capsuleTenants, Fields: "spec.podOptions spec.rules.enforce", IsFreeForm: true,
		Note: "no pod is refused or changed for it",
	},
	{
		Levels: harmless, Kinds: capsuleTenants, Note: noBearingOnPods,
		Fields: under("spec.", `owners permissions additionalRoleBindings containerRegistries imagePullPolicies data
			forceTenantPrefix gatewayOptions ingressOptions namespaceOptions networkPolicies preventDeletion
			serviceOptions rules.audience rules.permissions`),
	},
	{Levels: simulated, Kinds: capsuleGlobals, Fields: "spec.namespaceSelectors spec.quota"},
	{Levels: simulated, Kinds: capsulePools, Fields: "spec.selectors spec.quota spec.defaults spec.config"},
	{Levels: simulated, Kinds: capsuleClaims, Fields: "spec.pool spec.claim"},
	{
		Levels: simulated,
		Labels: under(capsuleGroup+"/", "tenant resource-quota") +
			under("projectcapsule.dev/", "tenant pool global-resource-quota"),
		Annotations: "quota." + capsuleGroup + "/* field.cattle.io/resourceQuota",
	},
	{
		Levels: harmless, Note: "the platform writes it for its own records",
		Labels: under(capsuleGroup+"/", "managed-by name limit-range network-policy role-binding") +
			under("projectcapsule.dev/", "managed-by created-by name") +
			" field.cattle.io/projectId resourcequota.management.cattle.io/*",
		Annotations: under("field.cattle.io/", "projectId creatorId description publicEndpoints") +
			under("management.cattle.io/", "pod-limits pod-requests system-namespace no-default-sa-token"),
	},
}
