package support

const (
	autoscalerPrefix = "cluster-autoscaler.kubernetes.io/"
	requestsGroup    = "autoscaling.x-k8s.io"
	safeToEvict      = autoscalerPrefix + "safe-to-evict"
	removesKeptNode  = "a node goes that cluster-autoscaler would keep"
)

var (
	provisioningRequests = kinds(requestsGroup, "v1 v1beta1", "ProvisioningRequest")
	capacityBuffers      = kinds(requestsGroup, "v1beta1 v1alpha1", "CapacityBuffer")
)

var autoscalerRows = []Row{
	{
		Levels: Levels{Simulated, Unplayed, Refused}, ByAutoscaler: true,
		Kinds: append(provisioningRequests, capacityBuffers...), Note: "the built-in loop adds no node for it",
	},
	{Levels: simulated, Kinds: provisioningRequests, Fields: "spec.podSets spec.provisioningClassName spec.parameters"},
	{
		Levels: simulated, Kinds: capacityBuffers,
		Fields: under("spec.", "podTemplateRef scalableRef replicas percentage limits provisioningStrategy"),
	},
	{
		Levels: unplayedInRuns, ByAutoscaler: true, Annotations: safeToEvict, Unless: "true false",
		Note: removesKeptNode,
	},
	{Levels: simulatedInRuns, Annotations: safeToEvict},
	{
		Levels: simulated,
		Annotations: autoscalerPrefix + "pod-scale-up-delay" +
			under(autoscalerPrefix, "consume-provisioning-request provisioning-class-name") +
			under(requestsGroup+"/", "consume-provisioning-request provisioning-class-name"),
	},
	{
		Levels: unplayedInRuns, ByAutoscaler: true, Note: "scale-down treats the pod or the node like any other",
		Annotations: under(autoscalerPrefix, "scale-down-disabled safe-to-evict-local-volumes daemonset-pod") +
			" delay-deletion." + autoscalerPrefix + "*",
	},
	{
		Levels: harmless, Annotations: under(autoscalerPrefix, "enable-ds-eviction last-updated"),
		Note: "it changes neither which nodes exist nor when",
	},

	{
		Levels: simulatedInRuns,
		Flags: `scan-interval scale-down-enabled scale-down-unneeded-time scale-down-delay-after-add
			scale-down-utilization-threshold scale-down-gpu-utilization-threshold unremovable-node-recheck-timeout
			max-node-provision-time initial-node-group-backoff-duration max-node-group-backoff-duration
			enforce-node-group-min-size`,
	},
	{
		Levels: simulated,
		Flags: `expendable-pods-priority-cutoff new-pod-scale-up-delay bypassed-scheduler-names
			allowed-scheduler-names force-ds startup-taint startup-taint-prefix ignore-taint status-taint`,
	},
	{
		Levels: Levels{Simulated, Unplayed, Unplayed}, ByAutoscaler: true, Unless: "false",
		Flags: `balance-similar-node-groups balancing-label balancing-ignore-label memory-difference-ratio
			max-allocatable-difference-ratio`,
		Note: "one group gets all of a scale-up",
	},
	{
		Levels: Levels{Simulated, Unplayed, Unplayed}, ByAutoscaler: true, Unless: "false",
		Flags: "enable-provisioning-requests capacity-buffer-pod-injection-enabled", Note: "only pods get nodes",
	},
	{
		Levels: unplayedInRuns, ByAutoscaler: true, Flags: "enable-proactive-scaleup", Unless: "false",
		Note: "only pods that exist get nodes",
	},
	{
		Levels: unplayedInRuns, ByAutoscaler: true, Flags: "expander",
		Note: "the loop picks the group by its own measure of waste",
	},
	{
		Levels: harmless, Note: "it is about logs, metrics, or how the process finds its cluster and provider",
		Flags: `v vmodule log* alsologtostderr stderrthreshold one-output skip-headers skip-log-headers add-dir-header
			address profiling debugging-snapshot-enabled emit-per-nodegroup-metrics record-duplicated-events
			write-status-configmap status-config-map-name max-inactivity max-failing-time max-startup-time
			leader-elect* kubeconfig kubernetes kube-api-content-type kube-client-* user-agent namespace cluster-name
			cloud-provider cloud-config nodes node-group-auto-discovery`,
	},

	{Levels: unplayedInRuns, ByAutoscaler: true, Case: DrainOfLocalData, Note: removesKeptNode},
	{Levels: unplayedInRuns, ByAutoscaler: true, Case: DrainOfSystemPod, Note: removesKeptNode},
	{Levels: unplayedInRuns, Case: DrainOfCustomPod, Note: removesKeptNode},
	{
		Levels: undetectedInRuns, ByAutoscaler: true,
		Case: "running pod below the priority cutoff", Note: "it keeps a node that cluster-autoscaler would remove",
	},
	{
		Levels: undetectedInRuns, ByAutoscaler: true,
		Case: "node that only DaemonSet pods fill", Note: "it counts as empty, however much they request",
	},
	{
		Levels: undetectedInRuns, ByAutoscaler: true,
		Case: "many nodes to remove at once", Note: "all go together, and not ten empty ones and one drain at a time",
	},
	{
		Levels: undetectedInRuns, ByAutoscaler: true,
		Case: "choice between groups", Note: "wasted GPUs count, whereas least-waste scores only CPU and memory",
	},
}
