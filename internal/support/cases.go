package support

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// The cases that are not found in an object, but by the code that meets them.
const (
	StorageQuota            Case = "quota on storage"
	RestrictedClaimTemplate Case = "volume claim template beside a StorageClass that is limited to zones or volumes"
	WorkloadCountQuota      Case = "quota on a number of workloads"
	FailedIndex             Case = "Job whose index fails by its backoffLimitPerIndex"
	GangUnderRealKueue      Case = "gang of a trace in a queue of a real Kueue"
	ChangedPriorities       Case = "priority expander's ConfigMap that a later step changes"
	DefaultIntegrations     Case = "queued kind other than Job, if Kueue's Configuration lists no integration"
	PartsOfSeveralTenants   Case = "heterogeneous job of several tenants"
	PartsThatEndApart       Case = "heterogeneous job whose parts end at different times"
	JobDependency           Case = "job that waits for another"
	OtherResource           Case = "job's request for another resource"
	SeveralGPUResources     Case = "gpuType whose alternatives have different resource names"
)

// Occurred returns the finding for a case that a subject is in, or none if the target simulates it.
func (t Target) Occurred(c Case, subject string) []Finding {
	for row := range rows {
		if row.Case == c && t.levelOf(row) == Unplayed {
			warning := fmt.Sprintf("%s: the case %s is not simulated, so %s", subject, quoted(c), row.Note)
			return []Finding{{Name: string(c), Subject: subject, Warning: warning}}
		}
	}
	return nil
}

var (
	storageKey       = regexp.MustCompile(`(requests\.storage|persistentvolumeclaims)$`)
	workloadCountKey = regexp.MustCompile(`^count/\w*(jobs|deployments|sets)\.`)
)

// Quota checks a quota's limits on objects other than pods, which can still keep a pod from existing.
// hasClaims is set if there is any volume claim for a limit on storage to refuse.
func (t Target) Quota(name string, hard corev1.ResourceList, hasClaims bool) (findings []Finding) {
	for _, key := range slices.Sorted(maps.Keys(hard)) {
		switch {
		case hasClaims && storageKey.MatchString(string(key)):
			findings = append(findings, t.Occurred(StorageQuota, name)...)
		case workloadCountKey.MatchString(string(key)):
			findings = append(findings, t.Occurred(WorkloadCountQuota, name)...)
		}
	}
	return findings
}

// The functions below are the table's values of Row.When.

// text returns a field of a document, with variables filled.
func (o *object) text(document *yamlfile.Document, keys ...string) string {
	if field := document.Field(keys...); field != nil {
		return o.Filled(field)
	}
	return ""
}

func asksForHAMiShare(o *object) bool {
	return slices.ContainsFunc(o.pods, func(pod *yamlfile.Document) bool {
		containers, _ := cmp.Or(pod.Field("spec", "containers"), pod).Items()
		return slices.ContainsFunc(containers, func(container *yamlfile.Document) bool {
			limits := container.Field("resources", "limits")
			return limits != nil && slices.ContainsFunc(hamiResources, func(name string) bool {
				return limits.Field(name) != nil
			})
		})
	})
}

var hamiResources = []string{"nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"}

func isElastic(o *object) bool {
	policy := o.Document().Field("spec", "elasticPolicy")
	return policy != nil && o.text(policy, "minReplicas") != o.text(policy, "maxReplicas")
}

var embeddedConfiguration = regexp.MustCompile(
	`apiVersion"?:\s*["']?(config\.kueue\.x-k8s\.io|kubescheduler\.config\.k8s\.io|config\.kubeflow\.org)/`)

// holdsConfiguration reports whether a ConfigMap has a platform's configuration that is not read.
func holdsConfiguration(o *object) bool {
	if kueueConfigurationIn(o.Object) != nil {
		return false
	}
	for key, text := range o.Strings("data") {
		if embeddedConfiguration.MatchString(text) || strings.HasPrefix(key, "volcano-scheduler") {
			return true
		}
	}
	return false
}

// hasNoController is false for a PodGroup that a controller has computed from its pods.
func hasNoController(o *object) bool { return o.Controller() == nil }

func namesVolcanoQueue(o *object) bool {
	return o.Text("metadata", "annotations", queues.VolcanoQueueAnnotation) != ""
}

// getsPodGroupFromController is false for a workload from a dump, whose PodGroup and pods exist already.
func getsPodGroupFromController(o *object) bool {
	return !o.Dumped && slices.ContainsFunc(o.pods, func(pod *yamlfile.Document) bool {
		scheduler := o.text(pod, "spec", "schedulerName")
		podGroup := pod.Text("metadata", "annotations", queues.VolcanoPodGroupAnnotation) +
			pod.Text("metadata", "annotations", queues.KAIPodGroupAnnotation)
		return (scheduler == queues.VolcanoScheduler || scheduler == queues.KAIScheduler) && podGroup == ""
	})
}
