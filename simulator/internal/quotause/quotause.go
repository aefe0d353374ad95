// Package quotause is the arithmetic of quota admission, for the simulator's webhook and its virtual engine.
package quotause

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

// Counter charges the objects of one kind, as Kubernetes does.
type Counter struct{ quota.Evaluator }

// Pods is the Counter for pods.
var Pods = Counter{core.NewPodEvaluator(nil, clock.RealClock{})}

// Keys lists, in order, those of a quota's keys that apply to the kind.
func (c Counter) Keys(spec corev1.ResourceQuotaSpec) []corev1.ResourceName {
	keys := c.MatchingResources(quota.ResourceNames(spec.Hard))
	slices.Sort(keys)
	return keys
}

// Covers reports whether a quota's keys and scopes apply to an object.
func (c Counter) Covers(spec corev1.ResourceQuotaSpec, o runtime.Object) bool {
	matches, err := c.Matches(&corev1.ResourceQuota{Spec: spec, Status: corev1.ResourceQuotaStatus{Hard: spec.Hard}}, o)
	return matches && err == nil
}

// Sum is what objects take of a quota, with a zero for each key that applies to their kind.
func Sum[T runtime.Object](c Counter, q *quotaguard.Quota, objects ...T) corev1.ResourceList {
	used := corev1.ResourceList{}
	for _, key := range c.Keys(q.Spec) {
		used[key] = resource.Quantity{}
	}
	for _, each := range objects {
		var o runtime.Object = each
		if !c.Covers(q.Spec, o) {
			continue
		}
		if pod, isPod := o.(*corev1.Pod); isPod && q.ContainersOnly {
			o = resources.ContainersOnly(pod)
		}
		own, _ := c.Usage(o) // fails only for an object of another kind
		for key, sum := range used {
			sum.Add(own[key])
			used[key] = sum
		}
	}
	return used
}

// CheckComplete fails for an object that leaves out what a quota which covers it requires.
func (c Counter) CheckComplete(q *quotaguard.Quota, o runtime.Object) error {
	if err := c.Constraints(c.Keys(q.Spec), o); err != nil {
		return fmt.Errorf("failed quota: %s: %w", q.Object.Name, err)
	}
	return nil
}

// CheckRoom answers in the words of Kubernetes' own quota admission. keys are the Counter's.
func CheckRoom(q *quotaguard.Quota, keys []corev1.ResourceName, requested, used corev1.ResourceList) error {
	for _, key := range keys {
		request, before, hard := requested[key], used[key], q.Spec.Hard[key]
		after := before.DeepCopy()
		if after.Add(request); !request.IsZero() && after.Cmp(hard) > 0 {
			return &exceeded{q.Object.Name, key, request, before, hard}
		}
	}
	return nil
}

type exceeded struct {
	quota                 string
	key                   corev1.ResourceName
	requested, used, hard resource.Quantity
}

func (e *exceeded) Error() string {
	return fmt.Sprintf("exceeded quota: %s, requested: %s=%s, used: %[2]s=%[4]s, limited: %[2]s=%[5]s",
		e.quota, e.key, &e.requested, &e.used, &e.hard)
}
