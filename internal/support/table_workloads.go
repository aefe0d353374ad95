package support

import (
	"slices"
	"strings"
)

var (
	mpiJobs      = kinds("kubeflow.org", "v2beta1 v1", "MPIJob")
	pyTorchJobs  = kinds("kubeflow.org", "v1", "PyTorchJob")
	trainingJobs = slices.Concat(
		pyTorchJobs, kinds("kubeflow.org", "v1", "TFJob XGBoostJob PaddleJob JAXJob MXJob"), mpiJobs,
	)
	experiments      = kinds("kubeflow.org", "v1beta1", "Experiment")
	jobSets          = kinds("jobset.x-k8s.io", "v1alpha2", "JobSet")
	leaderWorkerSets = kinds("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet")
	rayClusters      = kinds("ray.io", "v1 v1alpha1", "RayCluster")
	rayJobs          = kinds("ray.io", "v1 v1alpha1", "RayJob")
)

const (
	insideContainers = "it acts inside the containers, on failures, or after the end"
	startTogether    = "all its pods start together"
	endTogether      = "all its pods end together"
)

// rayFields returns the paths of some RayCluster fields, both in a RayCluster and in a RayJob's rayClusterSpec.
func rayFields(names string) string {
	return under("spec.", names) + under("spec.rayClusterSpec.", names)
}

// roleFields returns the paths of some fields in every role of every kind of training job.
func roleFields(names string) (fields string) {
	for framework := range strings.FieldsSeq("pytorch tf mpi xgb paddle jax mx") {
		fields += under("spec."+framework+"ReplicaSpecs.*.", names)
	}
	return fields
}

var workloadRows = []Row{
	{Levels: simulated, Kinds: slices.Concat(trainingJobs, jobSets, leaderWorkerSets, rayClusters, rayJobs)},
	{Levels: needsAPIServer, Kinds: experiments},
	{
		Levels: harmless, Kinds: kinds("kubeflow.org", "", "Trial Suggestion"), OnlyOwned: true,
		Note: "it only repeats its Experiment's pods",
	},
	{Levels: unplayed, Kinds: anyVersion(podMakers), Note: noPods},

	{
		Levels: simulated, Kinds: trainingJobs,
		Fields: roleFields("replicas restartPolicy template") +
			under("spec.runPolicy.", "suspend activeDeadlineSeconds"),
	},
	{
		Levels: harmless, Kinds: trainingJobs, Note: insideContainers,
		Fields: under("spec.", `runPolicy.cleanPodPolicy runPolicy.ttlSecondsAfterFinished runPolicy.backoffLimit
			cleanPodPolicy nprocPerNode slotsPerWorker sshAuthMountPath mpiImplementation mainContainer
			runLauncherAsWorker enableDynamicWorker successPolicy jobMode`) +
			under("spec.elasticPolicy.", `rdzvBackend rdzvHost rdzvPort rdzvId rdzvConf standalone nProcPerNode
				maxRestarts`),
	},
	{
		Levels: unplayed, Kinds: trainingJobs, Fields: "spec.runPolicy.schedulingPolicy",
		Note: "its pods are scheduled one by one",
	},
	{
		Levels: unplayedInRuns, Kinds: mpiJobs, Fields: "spec.launcherCreationPolicy", Unless: "AtStartup",
		Note: startTogether,
	},
	{
		Levels: unplayed, Kinds: trainingJobs, Fields: "spec.elasticPolicy.minReplicas spec.elasticPolicy.maxReplicas",
		When: isElastic, Note: keepsSize,
	},

	{
		Levels: simulated, Kinds: jobSets,
		Fields: "spec.suspend" + under("spec.replicatedJobs.", "name replicas template"),
	},
	{
		Levels: harmless, Kinds: jobSets, Note: insideContainers,
		Fields: under("spec.",
			`network coordinator failurePolicy.restartStrategy ttlSecondsAfterFinished replicatedJobs.groupName
			replicatedJobs.dependsOn.name successPolicy.targetReplicatedJobs`),
	},
	{
		Levels: unplayed, Kinds: jobSets, Fields: "spec.replicatedJobs.dependsOn.status", Unless: "Ready",
		Note: startTogether,
	},
	{
		Levels: unplayedInRuns, Kinds: jobSets, Fields: "spec.startupPolicy.startupPolicyOrder", Unless: "AnyOrder",
		Note: startTogether,
	},
	{Levels: simulatedInRuns, Kinds: jobSets, Fields: "spec.failurePolicy.maxRestarts"},
	{
		Levels: unplayedInRuns, Kinds: jobSets, Fields: "spec.failurePolicy.rules",
		Note: "each failure of a Job counts towards maxRestarts",
	},
	{Levels: unplayedInRuns, Kinds: jobSets, Fields: "spec.successPolicy.operator", Unless: "All", Note: endTogether},

	{
		Levels: simulated, Kinds: leaderWorkerSets,
		Fields: "spec.replicas" +
			under("spec.leaderWorkerTemplate.", "size leaderTemplate workerTemplate volumeClaimTemplates"),
	},
	{
		Levels: harmless, Kinds: leaderWorkerSets, Note: "it acts on failures, updates and the network",
		Fields: under("spec.", `networkConfig rolloutStrategy leaderWorkerTemplate.restartPolicy
			leaderWorkerTemplate.persistentVolumeClaimRetentionPolicy`),
	},
	{
		Levels: unplayedInRuns, Kinds: leaderWorkerSets, Fields: "spec.startupPolicy", Unless: "LeaderCreated",
		Note: startTogether,
	},
	{
		Levels:      simulated,
		Annotations: "alpha.jobset.sigs.k8s.io/exclusive-topology leaderworkerset.sigs.k8s.io/exclusive-topology",
	},
	{
		Levels: undetected, Case: "exclusive Jobs of JobSets with one priority under different class names",
		Note: "they may share a topology domain",
	},
	{
		Levels: unplayed, Annotations: "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology",
		Note: "the pods may share a topology domain with others",
	},

	{
		Levels: simulated, Kinds: slices.Concat(rayClusters, rayJobs),
		Fields: rayFields("suspend headGroupSpec.template autoscalerOptions.resources" +
			under("workerGroupSpecs.", "groupName replicas minReplicas maxReplicas numOfHosts suspend template")),
	},
	{Levels: simulated, Kinds: rayJobs, Fields: "spec.activeDeadlineSeconds spec.submitterPodTemplate"},
	{
		Levels: harmless, Kinds: slices.Concat(rayClusters, rayJobs), Note: insideContainers,
		Fields: rayFields(`rayVersion headServiceAnnotations gcsFaultToleranceOptions authOptions autoscalerOptions
			workerGroupSpecs.rayStartParams workerGroupSpecs.scaleStrategy workerGroupSpecs.idleTimeoutSeconds` +
			under("headGroupSpec.", "rayStartParams serviceType headService enableIngress")),
	},
	{
		Levels: harmless, Kinds: rayJobs, Note: insideContainers,
		Fields: under("spec.", `entrypoint entrypointNumCpus entrypointNumGpus entrypointResources runtimeEnvYAML
			metadata jobId backoffLimit submitterConfig clusterSelector`),
	},
	{
		Levels: unplayed, Kinds: slices.Concat(rayClusters, rayJobs), Fields: rayFields("enableInTreeAutoscaling"),
		Unless: "false", Note: keepsSize,
	},
	{
		Levels: unplayed, Kinds: rayJobs, Fields: "spec.submissionMode",
		Unless: "K8sJobMode HTTPMode InteractiveMode SidecarMode", Note: "the job has no submitter",
	},
	{
		Levels: unplayedInRuns, Kinds: rayJobs, Unless: "true 0", Note: "its cluster goes as soon as the job ends",
		Fields: "spec.shutdownAfterJobFinishes spec.ttlSecondsAfterFinished",
	},
	{
		Levels: unplayedInRuns, Kinds: rayJobs, Fields: "spec.deletionStrategy", IsFreeForm: true,
		Note: "its cluster goes as soon as the job ends",
	},

	{
		Levels: simulated, Kinds: experiments,
		Fields: under("spec.", `algorithm parallelTrialCount maxTrialCount maxFailedTrialCount resumePolicy parameters
			nasConfig metricsCollectorSpec trialTemplate.trialSpec trialTemplate.trialParameters trialTemplate.retain`),
	},
	{
		Levels: harmless, Kinds: experiments, Note: "it says how a trial is measured",
		Fields: under("spec.objective.", "type objectiveMetricName additionalMetricNames metricStrategies") +
			under("spec.trialTemplate.", "primaryContainerName primaryPodLabels successCondition failureCondition"),
	},
	{
		Levels: unplayedInRuns, Kinds: experiments, Fields: "spec.objective.goal spec.earlyStopping",
		Note: "every trial runs, and for its whole run time",
	},
	{
		Levels: harmless, Note: "the operator writes it, to tell its pods apart",
		Labels: under("training.kubeflow.org/", "job-name job-role operator-name replica-index replica-type") +
			under("katib.kubeflow.org/", "experiment suggestion trial deployment") +
			under("ray.io/", "cluster node-type group identifier is-ray-node originated-from-*") +
			under("jobset.sigs.k8s.io/", jobSetKeys) + under("leaderworkerset.sigs.k8s.io/", leaderWorkerSetKeys),
		Annotations: under("jobset.sigs.k8s.io/", jobSetKeys) +
			under("leaderworkerset.sigs.k8s.io/", leaderWorkerSetKeys) + " ray.io/ft-enabled",
	},
}

const (
	jobSetKeys = `jobset-name jobset-uid replicatedjob-* job-index job-key job-global-index job-group-index group-*
		global-replicas restart-attempt coordinator priority`
	leaderWorkerSetKeys = `name group-index group-key worker-index template-revision-hash size replicas leader-name`
)
