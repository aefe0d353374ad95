package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/quotaguard"
)

// QuotaEvaluator charges the objects of one kind to quotas, with Kubernetes' own evaluator for that kind.
type QuotaEvaluator struct{ quota.Evaluator }

// The evaluators for pods and for volume claims.
var (
	PodQuota         = QuotaEvaluator{core.NewPodEvaluator(nil, clock.RealClock{})}
	VolumeClaimQuota = QuotaEvaluator{core.NewPersistentVolumeClaimEvaluator(nil)}
)

// Keys returns the keys of a quota that apply to the kind, sorted.
func (e QuotaEvaluator) Keys(spec corev1.ResourceQuotaSpec) []corev1.ResourceName {
	keys := e.MatchingResources(quota.ResourceNames(spec.Hard))
	slices.Sort(keys)
	return keys
}

// Covers reports whether a quota's keys and scopes apply to an object.
func (e QuotaEvaluator) Covers(spec corev1.ResourceQuotaSpec, object runtime.Object) bool {
	withStatus := &corev1.ResourceQuota{Spec: spec, Status: corev1.ResourceQuotaStatus{Hard: spec.Hard}}
	matches, err := e.Matches(withStatus, object)
	return matches && err == nil
}

// QuotaUsage returns what some objects use of a quota. Each key that applies to their kind is present, if only as 0.
func QuotaUsage[T runtime.Object](e QuotaEvaluator, q *quotaguard.Quota, objects ...T) corev1.ResourceList {
	used := corev1.ResourceList{}
	for _, key := range e.Keys(q.Spec) {
		used[key] = resource.Quantity{}
	}
	for _, each := range objects {
		var object runtime.Object = each
		if !e.Covers(q.Spec, object) {
			continue
		}
		if pod, isPod := object.(*corev1.Pod); isPod && q.ContainersOnly {
			object = resources.ContainersOnly(pod)
		}
		usage, _ := e.Usage(object) // fails only for an object of another kind
		for key, sum := range used {
			sum.Add(usage[key])
			used[key] = sum
		}
	}
	return used
}

// CheckComplete fails if an object does not state a request or a limit that the quota requires of it.
func (e QuotaEvaluator) CheckComplete(q *quotaguard.Quota, object runtime.Object) error {
	if err := e.Constraints(e.Keys(q.Spec), object); err != nil {
		return fmt.Errorf("failed quota: %s: %w", q.Object.Name, err)
	}
	return nil
}

// CheckQuota returns a *QuotaExceededError for the first of the keys on which a request does not fit beside what
// is used. A key of which nothing is requested never refuses, even if it is over its limit.
func CheckQuota(q *quotaguard.Quota, keys []corev1.ResourceName, requested, used corev1.ResourceList) error {
	for _, key := range keys {
		if Exceeds(q.Spec.Hard[key], requested[key], used[key]) {
			return &QuotaExceededError{Quota: q, Key: key, Requested: requested[key], Used: used[key]}
		}
	}
	return nil
}

// Exceeds is CheckQuota's test for one key.
func Exceeds(hard, requested, used resource.Quantity) bool {
	total := used.DeepCopy()
	total.Add(requested)
	return !requested.IsZero() && total.Cmp(hard) > 0
}

// QuotaExceededError is a refusal by one key of a quota.
type QuotaExceededError struct {
	Quota           *quotaguard.Quota
	Key             corev1.ResourceName
	Requested, Used resource.Quantity
}

// Error uses the words of Kubernetes' own quota admission.
func (e *QuotaExceededError) Error() string {
	hard := e.Quota.Spec.Hard[e.Key]
	return fmt.Sprintf("exceeded quota: %s, requested: %s=%s, used: %[2]s=%[4]s, limited: %[2]s=%[5]s",
		e.Quota.Object.Name, e.Key, &e.Requested, &e.Used, &hard)
}
