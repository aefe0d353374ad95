package support

const (
	autoscalerPrefix = "cluster-autoscaler.kubernetes.io/"
	requestsGroup    = "autoscaling.x-k8s.io"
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
		Levels:      simulatedInRuns,
		Annotations: under(autoscalerPrefix, "safe-to-evict safe-to-evict-local-volumes daemonset-pod"),
	},
	{
		Levels: simulated,
		Annotations: autoscalerPrefix + "pod-scale-up-delay" +
			under(autoscalerPrefix, "consume-provisioning-request provisioning-class-name") +
			under(requestsGroup+"/", "consume-provisioning-request provisioning-class-name"),
	},
	{
		Levels: unplayedInRuns, ByAutoscaler: true, Note: "scale-down treats the node like any other",
		Annotations: autoscalerPrefix + "scale-down-disabled delay-deletion." + autoscalerPrefix + "*",
	},
	{
		Levels: undetectedInRuns, ByAutoscaler: true, Case: "more than 10 nodes that become unneeded in one scan",
		Note: "all get the PreferNoSchedule taint at once",
	},
	{
		Levels: undetectedInRuns, ByAutoscaler: true, Case: "unneeded node beside pods that are too new for a scale-up",
		Note: "scale-down does not pause",
	},
	{Levels: unplayedInRuns, Case: ChangedPriorities, Note: "the first one holds for the whole run"},
	{
		Levels: harmless, Annotations: under(autoscalerPrefix, "enable-ds-eviction last-updated"),
		Note: "it changes neither which nodes exist nor when",
	},

	{
		Levels: simulatedInRuns,
		Flags: `scan-interval scale-down-enabled scale-down-unneeded-time scale-down-delay-after-add
			scale-down-utilization-threshold scale-down-gpu-utilization-threshold unremovable-node-recheck-timeout
			max-node-provision-time initial-node-group-backoff-duration max-node-group-backoff-duration
			enforce-node-group-min-size skip-nodes-with-custom-controller-pods skip-nodes-with-local-storage
			skip-nodes-with-system-pods blocking-system-pod-distruption-timeout ignore-daemonsets-utilization
			max-scale-down-parallelism max-drain-parallelism node-delete-delay-after-taint max-nodes-per-scaleup`,
	},
	{
		Levels: simulated,
		Flags: `expendable-pods-priority-cutoff new-pod-scale-up-delay bypassed-scheduler-names
			allowed-scheduler-names force-ds startup-taint startup-taint-prefix ignore-taint status-taint
			balance-similar-node-groups balancing-label balancing-ignore-label memory-difference-ratio
			max-allocatable-difference-ratio`,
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
		Unless: "least-waste least-nodes most-pods price priority random",
		Note:   "a chain with grpc is taken as least-waste; all other chains are simulated",
	},
	{
		Levels: harmless, Note: "it is about logs, metrics, or how the process finds its cluster and provider",
		Flags: `v vmodule log* alsologtostderr stderrthreshold one-output skip-headers skip-log-headers add-dir-header
			address profiling debugging-snapshot-enabled emit-per-nodegroup-metrics record-duplicated-events
			write-status-configmap status-config-map-name max-inactivity max-failing-time max-startup-time
			leader-elect* kubeconfig kubernetes kube-api-content-type kube-client-* user-agent namespace cluster-name
			cloud-provider cloud-config nodes node-group-auto-discovery`,
	},
}
