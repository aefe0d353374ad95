package support

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/platforms"
)

// table holds every row, by platform. If two rows match a kind, a key, a flag or a column, the first wins.
// docs/reference/simulated.md is generated from it.
var table = []Section{
	{"Kubernetes", kubernetesRows},
	{"Workload autoscalers", scalerRows},
	{"Cluster-autoscaler", autoscalerRows},
	{"Kueue", kueueRows},
	{"Kueue's Configuration", kueueConfigurationRows},
	{"Volcano and the KAI Scheduler", gangSchedulerRows},
	{"Tenancy platforms", tenancyRows},
	{"Custom workloads", workloadRows},
	{"Traces", traceRows},
}

// The usual combinations of levels.
var (
	simulated  = Levels{Simulated, Simulated, Simulated}
	harmless   = Levels{Harmless, Harmless, Harmless}
	unplayed   = Levels{Unplayed, Unplayed, Unplayed}
	undetected = Levels{Undetected, Undetected, Undetected}
	// These are for behaviour over time, which is harmless to plan, since plan looks at one moment.
	simulatedInRuns  = Levels{Harmless, Simulated, Simulated}
	unplayedInRuns   = Levels{Harmless, Unplayed, Unplayed}
	undetectedInRuns = Levels{Harmless, Undetected, Undetected}
	onlyLive         = Levels{Harmless, Simulated, Unplayed}
	// needsAPIServer marks what works only with a real API server, so that the virtual engine refuses it.
	needsAPIServer = Levels{Simulated, Simulated, Refused}
)

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// kinds builds the kinds of one API group from lists of versions and names. If versions is empty, they match every
// version.
func kinds(group, versions, names string) (all []platforms.Kind) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, platforms.Kind{Group: group, Name: name, Versions: strings.Fields(versions)})
	}
	return all
}

// anyVersion returns the same kinds without their versions, so that they match every version.
func anyVersion(listed []platforms.Kind) (all []platforms.Kind) {
	for _, kind := range listed {
		all = append(all, platforms.Kind{Group: kind.Group, Name: kind.Name})
	}
	return all
}

// namespaced builds a namespaced kind with its resource name, so that import can list its objects in a cluster and
// report them as left out.
func namespaced(group, version, name string) platforms.Kind {
	plural := strings.ToLower(name) + "s"
	return platforms.Kind{Group: group, Name: name, Plural: plural, Versions: []string{version}, Namespaced: true}
}

// These kinds scale or create pods, but hold no pod template by which that could be detected.
var (
	scalers = []platforms.Kind{
		namespaced("autoscaling", "v2", "HorizontalPodAutoscaler"),
		namespaced("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler"),
		namespaced("keda.sh", "v1alpha1", "ScaledObject"),
	}
	podMakers = []platforms.Kind{
		namespaced("sparkoperator.k8s.io", "v1beta2", "SparkApplication"),
		namespaced("sparkoperator.k8s.io", "v1beta2", "ScheduledSparkApplication"),
		namespaced("trainer.kubeflow.org", "v1alpha1", "TrainJob"),
		namespaced("serving.kserve.io", "v1beta1", "InferenceService"),
	}
)

// UnplayedKinds lists the common kinds that change an answer, and that import does not copy.
func UnplayedKinds() []platforms.Kind { return slices.Concat(scalers, podMakers) }

// under puts a prefix before each name of a list. The result starts with a space, so that lists can be concatenated.
func under(prefix, names string) string {
	return " " + prefix + strings.Join(strings.Fields(names), " "+prefix)
}
