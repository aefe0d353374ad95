package support

import (
	"slices"

	"github.com/quotamark/quotamark/internal/platforms"
)

const (
	kueuePrefix  = "kueue.x-k8s.io/"
	admitsOthers = "Kueue itself may admit other workloads"
)

func kueueKinds(names string) []platforms.Kind {
	return kinds("kueue.x-k8s.io", "v1beta2 v1beta1", names)
}

var kueueRows = []Row{
	{Levels: simulated, Kinds: kueueKinds("ClusterQueue Cohort LocalQueue ResourceFlavor WorkloadPriorityClass")},
	{
		Levels: harmless, Kinds: kinds("kueue.x-k8s.io", "", "Workload"), OnlyOwned: true,
		Note: "it only repeats its owner's pods",
	},
	{
		Levels: simulated, Kinds: kueueKinds("ClusterQueue"),
		Fields: under("spec.", `cohortName cohort namespaceSelector resourceGroups queueingStrategy fairSharing.weight
			flavorFungibility.whenCanBorrow flavorFungibility.whenCanPreempt flavorFungibility.preference
			preemption.withinClusterQueue preemption.reclaimWithinCohort preemption.borrowWithinCohort.policy
			preemption.borrowWithinCohort.maxPriorityThreshold`),
	},
	{Levels: simulated, Kinds: kueueKinds("Cohort"),
		Fields: under("spec.", "parentName resourceGroups fairSharing.weight")},
	{Levels: simulated, Kinds: kueueKinds("LocalQueue"), Fields: "spec.clusterQueue"},
	{
		Levels: simulated, Kinds: kueueKinds("ResourceFlavor"),
		Fields: under("spec.", "nodeLabels nodeTaints tolerations"),
	},
	{
		Levels: unplayed, Kinds: kueueKinds("ClusterQueue LocalQueue"), Fields: "spec.stopPolicy", Unless: "None Hold",
		Note: "the queue admits nothing, but is not drained",
	},
	{
		Levels: harmless, Kinds: kueueKinds("LocalQueue"), Fields: "spec.fairSharing",
		Note: "it acts only with a ClusterQueue's admissionScope, which is counted",
	},
	{
		Levels: unplayed, Kinds: kueueKinds("ClusterQueue"), Note: admitsOthers,
		Fields: under("spec.", "admissionScope admissionChecks admissionChecksStrategy concurrentAdmissionPolicy"),
	},
	{Levels: unplayed, Kinds: kueueKinds("ResourceFlavor"), Fields: "spec.topologyName", Note: admitsOthers},
	{
		Levels: simulated,
		Annotations: under(kueuePrefix, `pod-group-name pod-group-total-count role-hash job-min-parallelism
			job-completions-equal-parallelism`),
		Labels: under(kueuePrefix, `queue-name priority-class pod-group-name cluster-queue-name local-queue-name
			podset`),
	},
	{
		Levels: harmless, Note: "Kueue writes it for its own records",
		Labels: under(kueuePrefix, "managed job-uid pod-group-pod-index"),
		Annotations: under(kueuePrefix, `workload pod-suspending-parent pod-group-pod-index-label
			is-group-workload job-owner-*`),
	},
	{Levels: simulatedInRuns, Labels: kueuePrefix + "max-exec-time-seconds"},
	{
		Levels: undetectedInRuns, Case: "workload that Kueue preempts, whose pods take time to stop",
		Note: "its quota is free at once",
	},
	{
		Levels: undetected, Case: "more than 24 shapes of workload that wait in one cohort",
		Note: "those that lack the same quota are refused together, so another queue may be first to borrow",
	},
}

var (
	volcanoQueues    = kinds("scheduling.volcano.sh", "v1beta1", "Queue")
	volcanoPodGroups = kinds("scheduling.volcano.sh", "v1beta1", "PodGroup")
	kaiQueues        = kinds("scheduling.run.ai", "v2", "Queue")
	kaiPodGroups     = kinds("scheduling.run.ai", "v2alpha2", "PodGroup")
)

const onlyHardLimits = "only the queue's hard limits count"

var gangSchedulerRows = []Row{
	{
		Levels: Levels{Simulated, Unplayed, Unplayed},
		Kinds:  slices.Concat(volcanoQueues, volcanoPodGroups, kaiQueues, kaiPodGroups),
		Note:   "the guard follows it, but no scheduler keeps pods off the nodes that exist",
	},
	{Levels: simulated, Kinds: volcanoQueues, Fields: "spec.capability spec.parent"},
	{
		Levels: simulated, Kinds: kaiQueues,
		Fields: "spec.parentQueue" + under("spec.resources.", "gpu.limit cpu.limit memory.limit"),
	},
	{Levels: simulated, Kinds: slices.Concat(volcanoPodGroups, kaiPodGroups), Fields: "spec.queue spec.minMember"},
	{Levels: unplayed, Kinds: volcanoQueues, Fields: "spec.weight", Unless: "1", Note: onlyHardLimits},
	{
		Levels: unplayed, Kinds: volcanoQueues, Note: onlyHardLimits,
		Fields: under("spec.", "deserved guarantee affinity"),
	},
	{Levels: unplayed, Kinds: volcanoQueues, Fields: "spec.extendClusters", IsFreeForm: true, Note: onlyHardLimits},
	{
		Levels: unplayed, Kinds: kaiQueues, Unless: "-1", Note: onlyHardLimits,
		Fields: under("spec.resources.", "gpu.quota cpu.quota memory.quota"),
	},
	{
		Levels: unplayed, Kinds: kaiQueues, Unless: "1", Note: onlyHardLimits,
		Fields: under("spec.resources.", "gpu.overQuotaWeight cpu.overQuotaWeight memory.overQuotaWeight"),
	},
	{
		Levels: unplayedInRuns, Kinds: volcanoQueues, Note: "pods are ordered by priority and age alone",
		Fields: "spec.priority spec.reclaimable spec.dequeueStrategy",
	},
	{
		Levels: unplayedInRuns, Kinds: kaiQueues, Note: "pods are ordered by priority and age alone",
		Fields: "spec.priority spec.preemptMinRuntime spec.reclaimMinRuntime",
	},
	{
		Levels: harmless, Kinds: slices.Concat(volcanoQueues, kaiQueues), Fields: "spec.type spec.displayName",
		Note: "it only describes the queue",
	},
	{
		Levels: harmless, Kinds: slices.Concat(volcanoPodGroups, kaiPodGroups), Note: "the pods say the same",
		Fields: "spec.priorityClassName spec.markUnschedulable",
	},
	{
		Levels: unplayed, Kinds: volcanoPodGroups, Fields: "spec.minResources", When: hasNoController,
		Note: "only the pods' own requests count against the queue",
	},
	{
		Levels: unplayed, Kinds: kinds("", "v1", "Namespace"), When: namesVolcanoQueue,
		Case: "Volcano queue named on a Namespace", Note: "its pods count against the queue that they name themselves",
	},
	{
		Levels: unplayed, Kinds: slices.Concat(trainingJobs, jobSets, leaderWorkerSets, rayClusters, rayJobs),
		When: getsPodGroupFromController, Case: "gang whose PodGroup a controller would create",
		Note: "its pods get nodes one by one; add the PodGroup, and name it on the pods",
	},
	{
		Levels: simulated, Labels: "volcano.sh/queue-name kai.scheduler/queue",
		Annotations: `scheduling.k8s.io/group-name scheduling.volcano.sh/queue-name volcano.sh/queue-name
			pod-group-name`,
	},
	{
		Levels: unplayed, Annotations: "gpu-fraction gpu-fraction-num-devices",
		Note: "the fraction counts against the queue, but takes no GPU of a node",
	},
	{
		Levels: unplayed, Annotations: "gpu-memory",
		Note: "it counts as a hundredth of a GPU against the queue, and takes no GPU of a node",
	},
	{
		Levels: harmless, Note: "Volcano writes it for its own records",
		Labels:      under("volcano.sh/", "job-name job-namespace task-spec task-index"),
		Annotations: under("volcano.sh/", "job-name job-version task-spec task-index template-uid job-retry-count"),
	},
}
