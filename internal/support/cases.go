package support

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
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
	PastBackoffLimit        Case = "Job evicted more often than its backoffLimit"
	DrainOfLocalData        Case = "drain of a pod with local storage"
	DrainOfSystemPod        Case = "drain of a pod in kube-system"
	DrainOfCustomPod        Case = "drain of a custom workload's pod"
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

// Drained checks a pod that the built-in loop has evicted to remove its node, for the reasons that
// cluster-autoscaler would have had to keep the node. ofCustomWorkload is set if such a workload has made the pod.
func (t Target) Drained(pod *corev1.Pod, ofCustomWorkload bool) (findings []Finding) {
	if pod.Annotations[safeToEvict] == "true" {
		return nil
	}
	subject := "Pod " + pod.Namespace + "/" + pod.Name
	isLocal := func(v corev1.Volume) bool {
		return v.HostPath != nil || (v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory)
	}
	if slices.ContainsFunc(pod.Spec.Volumes, isLocal) {
		findings = append(findings, t.Occurred(DrainOfLocalData, subject)...)
	}
	if pod.Namespace == "kube-system" {
		findings = append(findings, t.Occurred(DrainOfSystemPod, subject)...)
	}
	if ofCustomWorkload {
		findings = append(findings, t.Occurred(DrainOfCustomPod, subject)...)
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

func (o *object) hasQueueLabel(document *yamlfile.Document) bool {
	return document.Text("metadata", "labels", queues.QueueLabel) != ""
}

func (o *object) isQueued() bool {
	return o.hasQueueLabel(o.Document()) || slices.ContainsFunc(o.pods, o.hasQueueLabel)
}

func (o *object) hasSeveralReplicas() bool {
	replicas, _ := strconv.Atoi(o.text(o.Document(), "spec", "replicas")) // the default is 1
	return replicas > 1
}

func isQueuedStatefulSet(o *object) bool { return o.hasSeveralReplicas() && o.isQueued() }

func isOrderedStatefulSet(o *object) bool {
	return o.hasSeveralReplicas() && o.text(o.Document(), "spec", "podManagementPolicy") != "Parallel"
}

func isQueuedByPodTemplate(o *object) bool {
	job := cmp.Or(o.Document().Field("spec", "jobTemplate"), o.Document())
	return !o.hasQueueLabel(job) && slices.ContainsFunc(o.pods, o.hasQueueLabel)
}

func isQueuedWithNamedClaim(o *object) bool {
	return o.isQueued() && o.podsMention(namedClaim, "resourceClaims")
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

var (
	hamiResources = []string{"nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"}
	namedClaim    = regexp.MustCompile(`"resourceClaimName":"[^"]`)
)

// podsMention reports whether the JSON of some fields of any pod's spec matches a pattern.
func (o *object) podsMention(pattern *regexp.Regexp, fields ...string) bool {
	for _, pod := range o.pods {
		for _, name := range fields {
			if field := pod.Field("spec", name); field != nil {
				data, _ := field.JSON(nil, yamlfile.Options{Literal: true}) // the reader has checked it
				if pattern.Match(data) {
					return true
				}
			}
		}
	}
	return false
}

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
