package quotaguard

import (
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/resources"
)

// evaluator is Kubernetes' own judge of what a pod costs and which scopes it is in.
var evaluator = core.NewPodEvaluator(nil, clock.RealClock{})

// inScope takes a scope that cannot be evaluated as matching, which errs towards no growth.
func (r *podRule) inScope(s *shape) bool {
	matched, err := evaluator.MatchingScopes(s.Pod, r.scopes)
	return err != nil || len(matched) == len(r.scopes)
}

// admission replays quota admission for pending pods, on top of the pods that have a node.
type admission struct {
	// accounts is by a quota's index.
	accounts []account
}

// costTable holds what each shape is charged, by key. That is nil outside the scopes.
type costTable map[*shape][]int64

// account is one quota within an admission.
type account struct {
	*parsedQuota
	// used follows the quota's keys.
	used  []int64
	costs costTable
	// refusal is the last, which holds until a pod is charged.
	refusal *Footprint
}

func newAdmission(c *cluster) *admission {
	a := &admission{accounts: make([]account, len(c.quotas))}
	if len(c.pods.unbound) == 0 {
		return a
	}
	costs := map[*podRule]costTable{}
	for i, q := range c.quotas {
		if costs[q.podRule] == nil {
			costs[q.podRule] = costTable{}
		}
		a.accounts[i] = account{parsedQuota: q.parsedQuota, used: make([]int64, len(q.keys)), costs: costs[q.podRule]}
		for name := range q.covers {
			for charge, pods := range c.usage.byNamespace[name] {
				a.accounts[i].charge(charge.shape, pods)
			}
		}
	}
	return a
}

func (acc *account) cost(s *shape) []int64 {
	cost, known := acc.costs[s]
	if known {
		return cost
	}
	if acc.inScope(s) {
		for _, key := range acc.keys {
			cost = append(cost, s.usage[key])
		}
	}
	acc.costs[s] = cost
	return cost
}

// refuse returns the limit on one of the keys, with what is used of it.
func (acc *account) refuse(i int) *Footprint {
	if key := acc.keys[i]; acc.refusal == nil || acc.refusal.Key != key {
		used := resources.Quantity(key, acc.used[i])
		acc.refusal = &Footprint{Quota: acc.Quota, Key: key, Hard: acc.Spec.Hard[key], Used: used}
	}
	return acc.refusal
}

func (acc *account) charge(s *shape, pods int) {
	acc.refusal = nil
	for i, cost := range acc.cost(s) {
		acc.used[i] = resources.Sum(acc.used[i], resources.Times(cost, pods))
	}
}

// admit charges a pod to every quota that covers it, or returns the limit that it would pass.
func (a *admission) admit(pod *candidate) *Footprint {
	if pod.namespace == nil {
		return nil
	}
	for _, q := range pod.namespace.quotas {
		acc := &a.accounts[q.index]
		for i, cost := range acc.cost(pod.shape) {
			if cost > 0 && acc.used[i]+cost > acc.hard[i] {
				return acc.refuse(i)
			}
		}
	}
	for _, q := range pod.namespace.quotas {
		a.accounts[q.index].charge(pod.shape, 1)
	}
	return nil
}
