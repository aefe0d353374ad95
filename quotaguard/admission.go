package quotaguard

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/resources"
)

// evaluator is Kubernetes' own judge of what a pod costs and which scopes it is in.
var evaluator = core.NewPodEvaluator(nil, clock.RealClock{})

// podKeys lists, in order, the keys of a quota that pods count against.
func (q *Quota) podKeys() []corev1.ResourceName {
	keys := evaluator.MatchingResources(slices.Collect(maps.Keys(q.Spec.Hard)))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (q *Quota) scopes() (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, name := range q.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return scopes
}

// inScope takes a scope that cannot be evaluated as matching, which errs towards no growth.
func (q *Quota) inScope(s *shape) bool {
	scopes := q.scopes()
	matched, err := evaluator.MatchingScopes(s.Pod, scopes)
	return err != nil || len(matched) == len(scopes)
}

// account replays admission for one quota. Its slices follow the quota's keys.
type account struct {
	*quota
	hard, used []int64
	// costs holds what each shape is charged, which is nil outside the quota's scopes.
	costs map[*shape][]int64
}

// admission holds the accounts that pending pods have touched.
type admission struct {
	*cluster
	accounts map[*quota]*account
}

// account opens a quota's account with its bound pods.
func (a *admission) account(q *quota) *account {
	if known := a.accounts[q]; known != nil {
		return known
	}
	acc := &account{quota: q, used: make([]int64, len(q.keys)), costs: map[*shape][]int64{}}
	for _, key := range q.keys {
		acc.hard = append(acc.hard, resources.RoundDown(key, q.Spec.Hard[key]))
	}
	for name := range q.covers {
		for _, s := range a.namespaces[name].bound {
			acc.charge(s)
		}
	}
	a.accounts[q] = acc
	return acc
}

func (acc *account) cost(s *shape) []int64 {
	cost, known := acc.costs[s]
	if !known {
		if acc.inScope(s) {
			for _, key := range acc.keys {
				cost = append(cost, s.usage[key])
			}
		}
		acc.costs[s] = cost
	}
	return cost
}

func (acc *account) charge(s *shape) {
	for i, cost := range acc.cost(s) {
		acc.used[i] = min(acc.used[i]+cost, resources.Max)
	}
}

// admit charges a pod to every quota that covers it, or returns the limit that it would pass.
func (a *admission) admit(pod *Pod) *Footprint {
	ns := a.namespaces[pod.Namespace]
	if ns == nil {
		return nil
	}
	for _, q := range ns.quotas {
		if len(q.keys) == 0 {
			continue
		}
		acc := a.account(q)
		for i, cost := range acc.cost(pod.shape) {
			if key := q.keys[i]; cost > 0 && acc.used[i]+cost > acc.hard[i] {
				return &Footprint{Quota: q.Quota, Key: key, Hard: q.Spec.Hard[key], Used: resources.Quantity(key, acc.used[i])}
			}
		}
	}
	for _, q := range ns.quotas {
		if len(q.keys) > 0 {
			a.account(q).charge(pod.shape)
		}
	}
	return nil
}
