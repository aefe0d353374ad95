package support

import "slices"

var (
	pods = kinds("", "v1", "Pod")
	jobs = kinds("batch", "v1", "Job CronJob")
)

const keepsSize = "the workload keeps the size that the files give it"

var kubernetesRows = []Row{
	{Levels: simulated, Kinds: slices.Concat(
		kinds("", "v1", `Namespace ResourceQuota LimitRange Pod ReplicationController PersistentVolume
			PersistentVolumeClaim`),
		kinds("apps", "v1", "Deployment ReplicaSet StatefulSet DaemonSet"), jobs,
		kinds("scheduling.k8s.io", "v1", "PriorityClass"), kinds("node.k8s.io", "v1", "RuntimeClass"),
		kinds("storage.k8s.io", "v1", "StorageClass"), kinds("resource.k8s.io", "v1", "DeviceClass"),
	)},
	{Levels: needsAPIServer, Kinds: slices.Concat(
		kinds("", "v1", "Node"), kinds("resource.k8s.io", "v1", "ResourceClaim ResourceClaimTemplate ResourceSlice"),
	)},
	{
		Levels: onlyLive, Kinds: kinds("policy", "", "PodDisruptionBudget"),
		Note: "nodes are drained whatever it says",
	},
	{
		Levels: unplayed, Kinds: kinds("", "v1", "ConfigMap"), When: holdsConfiguration,
		Case: "platform's configuration in a ConfigMap", Note: "the platform's defaults are used",
	},
	{
		Levels: unplayed, Kinds: kinds("kubescheduler.config.k8s.io", "", "KubeSchedulerConfiguration"),
		Note: "it has no effect among the manifests; name its file in a scenario's schedulerConfig",
	},
	{Levels: onlyLive, Case: SchedulerPlugins, Note: "that plugin acts as it does in the default profile"},
	{Levels: onlyLive, Case: SchedulerArgs, Note: "the plugin's default arguments are used"},
	{Levels: Levels{Harmless, Refused, Unplayed}, Case: SchedulerExtender, Note: "pods are placed without it"},
	{Levels: onlyLive, Case: SchedulerSampling, Note: "every feasible node is scored"},
	{Levels: onlyLive, Case: SchedulerBackoff, Note: "a pod is tried again as soon as it may fit"},
	{
		Levels: unplayedInRuns, Kinds: pods, Fields: schedulerNameField,
		Unless: "default-scheduler", Note: "no scheduler binds the pod, unless schedulerConfig has that profile",
	},
	{
		Levels: unplayed, Kinds: pods, Fields: "spec.schedulingGroup",
		Note: "the pods are scheduled one by one",
	},
	{
		Levels: unplayed, Kinds: pods, When: asksForHAMiShare,
		Case: "request for a part of a GPU through HAMi",
		Note: "nvidia.com/gpumem and gpucores count as ordinary resources, which no queue transforms",
	},
	{Levels: Levels{Simulated, Simulated, Unplayed}, Case: StorageQuota, Note: "that key limits nothing"},
	{
		Levels: Levels{Simulated, Simulated, Unplayed}, Case: RestrictedClaimTemplate,
		Note: "its pods may run on any node",
	},
	{Levels: Levels{Unplayed, Simulated, Unplayed}, Case: WorkloadCountQuota, Note: "that key limits nothing"},
	{Levels: onlyLive, Case: FailedIndex, Note: "the index runs again"},
}
