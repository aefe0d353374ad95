package support

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/platforms"
)

// table is the whole table. Where two rows match a kind, a key, a flag or a column, the first counts.
// docs/simulated.md is generated from it.
var table = []Section{
	{"Kubernetes", kubernetesRows},
	{"Cluster-autoscaler", autoscalerRows},
	{"Kueue", kueueRows},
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
	// These are about what happens over time. plan answers for one moment.
	simulatedInRuns  = Levels{Harmless, Simulated, Simulated}
	unplayedInRuns   = Levels{Harmless, Unplayed, Unplayed}
	undetectedInRuns = Levels{Harmless, Undetected, Undetected}
	onlyLive         = Levels{Harmless, Simulated, Unplayed}
	// needsAPIServer is for what the virtual engine refuses.
	needsAPIServer = Levels{Simulated, Simulated, Refused}
)

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// kinds lists kinds of one API group. With no versions, they are of any.
func kinds(group, versions, names string) (all []platforms.Kind) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, platforms.Kind{Group: group, Name: name, Versions: strings.Fields(versions)})
	}
	return all
}

func anyVersion(listed []platforms.Kind) (all []platforms.Kind) {
	for _, kind := range listed {
		all = append(all, platforms.Kind{Group: kind.Group, Name: kind.Name})
	}
	return all
}

// namespaced is a kind that import lists in a cluster, to say that it is left out.
func namespaced(group, version, name string) platforms.Kind {
	plural := strings.ToLower(name) + "s"
	return platforms.Kind{Group: group, Name: name, Plural: plural, Versions: []string{version}, Namespaced: true}
}

// These kinds size or make pods without holding a template of them.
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

// UnplayedKinds lists the common kinds that change an answer and are not simulated.
func UnplayedKinds() []platforms.Kind { return slices.Concat(scalers, podMakers) }

// under puts a prefix before each name of a list.
func under(prefix, names string) string {
	return " " + prefix + strings.Join(strings.Fields(names), " "+prefix)
}
