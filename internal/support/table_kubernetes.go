package support

import "slices"

var (
	pods         = kinds("", "v1", "Pod")
	statefulSets = kinds("apps", "v1", "StatefulSet")
	jobs         = kinds("batch", "v1", "Job CronJob")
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
		Note: "the default profile places the pods",
	},
	{
		Levels: unplayedInRuns, Kinds: pods, Fields: "spec.schedulerName",
		Unless: "default-scheduler", Note: "no scheduler binds the pod",
	},
	{
		Levels: unplayedInRuns, Kinds: pods, Fields: "spec.activeDeadlineSeconds",
		Note: "the pod outlasts its deadline",
	},
	{
		Levels: unplayed, Kinds: pods, Fields: "spec.schedulingGroup",
		Note: "the pods are scheduled one by one",
	},
	{
		Levels: onlyLive, Kinds: kinds("scheduling.k8s.io", "v1", "PriorityClass"), Fields: "preemptionPolicy",
		Unless: "PreemptLowerPriority", Note: "its pods preempt others",
	},
	{
		Levels: onlyLive, Kinds: kinds("batch", "v1", "CronJob"), Fields: "spec.startingDeadlineSeconds",
		Note: "a start that is overdue is not skipped",
	},
	{
		Levels: onlyLive, Kinds: statefulSets, When: isOrderedStatefulSet,
		Case: "StatefulSet that starts its pods in order", Note: "all its pods start together",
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
	{Levels: onlyLive, Case: PastBackoffLimit, Note: "it goes on where Kubernetes would fail it"},
	{
		Levels: Levels{Harmless, Simulated, Undetected},
		Case:   "Job that is suspended after its start", Note: "its deadline runs on",
	},
	{
		Levels: Levels{Simulated, Simulated, Undetected},
		Case:   "finished pod of a Job with a TTL", Note: "it leaves count/pods at once",
	},
}
