package quotaguard

import (
	"maps"
	"slices"

	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/queues"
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
	// queued is what the queues' pods use.
	queued queues.FlexibleUsage
	claimAdmission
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
	a := &admission{make([]account, len(c.quotas)), c.queuedPods.Clone(), newClaimAdmission(c)}
	if len(c.pods.unbound)+len(c.Requests.Requests)+len(c.Requests.Buffers) == 0 {
		return a
	}
	claims := a.existing()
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
			a.accounts[i].chargeClaims(claims[name])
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
			cost = append(cost, s.chargedBy(acc.podRule).usage[key])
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

// claimCost is 0 for a quota with scopes, which match no claim.
func (acc *account) claimCost(i int, claims resources.Amounts) int64 {
	if len(acc.scopes) > 0 {
		return 0
	}
	return claims[acc.keys[i]]
}

func (acc *account) chargeClaims(claims resources.Amounts) {
	for i := 0; claims != nil && i < len(acc.keys); i++ {
		acc.used[i], acc.refusal = resources.Sum(acc.used[i], acc.claimCost(i, claims)), nil
	}
}

// check returns the limit that a pod would pass, together with some claims.
func (acc *account) check(s *shape, claims resources.Amounts) *Footprint {
	if acc.refusesAll() {
		return &Footprint{Quota: acc.Quota}
	}
	for i, cost := range acc.cost(s) {
		if claims != nil {
			cost = resources.Sum(cost, acc.claimCost(i, claims))
		}
		if cost > 0 && acc.used[i]+cost > acc.hard[i] {
			return acc.refuse(i)
		}
	}
	return nil
}

// admit charges a pod and its claims to every quota and queue that covers it, or returns the limit that it would pass.
func (a *admission) admit(pod *candidate) *Footprint {
	if pod.rejection != "" {
		return pod.over
	}
	quotas := pod.namespace.allQuotas()
	if over := a.checkQuotas(quotas, pod.shape, nil); over != nil {
		return over
	}
	claims, claimed := a.uncharged(pod)
	claimCost := byQuotaKey(claimed)
	if claimCost != nil {
		if over := a.checkQuotas(quotas, pod.shape, claimCost); over != nil {
			pod.heldBack = slices.Contains(claims, nil)
			return over
		}
	}
	if over := a.admitToQueues(pod, claimed); over != nil {
		return over
	}
	a.chargeQuotas(pod, claimCost)
	a.charged.Insert(claims...)
	return nil
}

func (a *admission) chargeQuotas(pod *candidate, claims resources.Amounts) {
	for _, q := range pod.namespace.allQuotas() {
		a.accounts[q.index].charge(pod.shape, 1)
		a.accounts[q.index].chargeClaims(claims)
	}
}

func (a *admission) checkQuotas(quotas []*quota, s *shape, claims resources.Amounts) *Footprint {
	for _, q := range quotas {
		if over := a.accounts[q.index].check(s, claims); over != nil {
			return over
		}
	}
	return nil
}

func (a *admission) admitToQueues(pod *candidate, claimed resources.Amounts) *Footprint {
	if len(pod.queues) == 0 {
		return nil
	}
	admitted := pod.shape.asAdmitted(nil)
	admitted.Requests = maps.Clone(admitted.Requests)
	admitted.Requests.Add(claimed, 1)
	for _, q := range pod.queues {
		if q.Err != nil {
			return &Footprint{Quota: a.queues[q].quota}
		}
		if short := a.queued.Check(q, admitted); short != nil {
			pod.heldBack = q.IsGangSchedulerQueue()
			return new(a.queues[q].footprint(*short))
		}
	}
	for _, q := range pod.queues {
		a.queued.Charge(q, admitted, 1)
	}
	return nil
}

// checkpoint returns a function that takes back what a namespace's pods are charged from now on.
func (a *admission) checkpoint(ns *namespace) (undo func()) {
	queued, charged, used := a.queued.Clone(), a.charged.Clone(), map[*quota][]int64{}
	for _, q := range ns.allQuotas() {
		used[q] = slices.Clone(a.accounts[q.index].used)
	}
	return func() {
		a.queued, a.charged = queued, charged
		for q, before := range used {
			a.accounts[q.index].used, a.accounts[q.index].refusal = before, nil
		}
	}
}
