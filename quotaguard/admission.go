package quotaguard

import (
	"maps"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	core "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// evaluator is Kubernetes' own quota evaluator, which says what a pod costs and which scopes it is in.
var evaluator = core.NewPodEvaluator(nil, clock.RealClock{})

// inScope reports whether pods of a class match all of the rule's scopes. A scope that cannot be evaluated counts as
// matching, which errs towards adding no node.
func (r *podRule) inScope(class *podClass) bool {
	matched, err := evaluator.MatchingScopes(class.Pod, r.scopes)
	return err != nil || len(matched) == len(r.scopes)
}

// admission replays the admission of quotas and queues for pending pods, on top of the pods that have a node.
type admission struct {
	tenancy *tenancy
	devices *dra.Index
	// accounts is indexed like tenancy.quotas. An account is nil until it is first used, and then starts with the pods
	// in usage and the claims in claims. costs holds the table that the accounts of each rule share.
	accounts []*quotaAccount
	usage    *usage
	claims   map[string]resources.Amounts
	costs    map[*podRule]costTable
	// queued is what the queues' pods use.
	queued queues.FlexibleUsage
	// chargedClaims holds the ResourceClaims that the accounts and the queues have been charged for.
	chargedClaims claimSet
}

// newAdmission returns an admission that has charged the pods with a node, and the existing claims.
func newAdmission(in *input, t *tenancy, charged *footprints) *admission {
	a := &admission{
		tenancy:       t,
		devices:       in.devices,
		accounts:      make([]*quotaAccount, len(t.quotas)),
		usage:         charged.usage,
		costs:         map[*podRule]costTable{},
		queued:        charged.queues.podUsage.Fork(),
		chargedClaims: claimSet{},
	}
	a.claims = chargeExistingClaims(in, charged.claims, a.chargedClaims)
	// These are sure to be needed. Opening them now overlaps with the goroutine that prepares the pods for placement.
	for _, pod := range in.pods.unbound {
		for _, q := range t.namespaces[pod.Namespace].allQuotas() {
			a.account(q)
		}
	}
	return a
}

// account returns a quota's account. On first use, it charges the pods with a node and the existing claims.
func (a *admission) account(q *quota) *quotaAccount {
	if opened := a.accounts[q.index]; opened != nil {
		return opened
	}
	if a.costs[q.podRule] == nil {
		a.costs[q.podRule] = costTable{}
	}
	account := &quotaAccount{parsedQuota: q.parsedQuota, used: make([]int64, len(q.keys)), costs: a.costs[q.podRule]}
	for namespace := range q.covers {
		for key, pods := range a.usage.byNamespace[namespace] {
			account.chargePods(key.class, pods)
		}
		account.chargeClaims(a.claims[namespace])
	}
	a.accounts[q.index] = account
	return account
}

// admit charges a pod and its claims to every quota and queue that covers it, and returns nil. If the pod would pass
// a limit, it charges nothing and returns that limit.
func (a *admission) admit(pod *candidate) *Footprint {
	if pod.rejection != "" {
		return pod.over
	}
	quotas := pod.namespace.allQuotas()
	if over := a.checkQuotas(quotas, pod.class, nil); over != nil {
		return over
	}
	claims, claimed := a.unchargedClaims(pod)
	claimCost := byQuotaKey(claimed)
	if claimCost != nil {
		if over := a.checkQuotas(quotas, pod.class, claimCost); over != nil {
			// The API server refuses a claim that has yet to be created, and the pod cannot be scheduled without it.
			pod.heldBack = slices.Contains(claims, nil)
			return over
		}
	}
	if over := a.admitToQueues(pod, claimed); over != nil {
		return over
	}
	a.chargeQuotas(pod, claimCost)
	a.chargedClaims.Insert(claims...)
	return nil
}

// unchargedClaims returns those of a pod's claims that have not been charged yet, and their cost by resource. A claim
// that has yet to be created is listed as nil.
func (a *admission) unchargedClaims(pod *candidate) (claims []*resourceapi.ResourceClaim, cost resources.Amounts) {
	for _, claim := range pod.claims {
		if claim.Object != nil && a.chargedClaims.Has(claim.Object) {
			continue
		}
		if cost == nil {
			cost = resources.Amounts{}
		}
		cost.Add(queueChargeOf(a.devices, claim), 1)
		claims = append(claims, claim.Object)
	}
	return claims, cost
}

func (a *admission) chargeQuotas(pod *candidate, claims resources.Amounts) {
	for _, q := range pod.namespace.allQuotas() {
		a.account(q).chargePods(pod.class, 1)
		a.account(q).chargeClaims(claims)
	}
}

// checkQuotas returns the first limit that a pod and its claims would pass, or nil.
func (a *admission) checkQuotas(quotas []*quota, class *podClass, claims resources.Amounts) *Footprint {
	for _, q := range quotas {
		if over := a.account(q).check(class, claims); over != nil {
			return over
		}
	}
	return nil
}

// admitToQueues charges a pod and its claimed devices to all of its queues, or returns the first limit that it would
// pass.
func (a *admission) admitToQueues(pod *candidate, claimed resources.Amounts) *Footprint {
	if len(pod.queues) == 0 {
		return nil
	}
	// Kueue adds a pod's devices after it has transformed the requests.
	usageIn := func(q *queues.Queue) queues.PodUsage {
		usage := pod.class.queueUsage(nil).ChargedTo(q)
		if len(claimed) > 0 {
			usage.Requests = maps.Clone(usage.Requests)
			usage.Requests.Add(claimed, 1)
		}
		return usage
	}
	for _, q := range pod.queues {
		if q.Err != nil {
			return &Footprint{Quota: a.tenancy.queues[q].quota}
		}
		if short := a.queued.Check(q, usageIn(q)); short != nil {
			pod.heldBack = q.IsGangSchedulerQueue()
			return new(a.tenancy.queues[q].describe(*short))
		}
	}
	for _, q := range pod.queues {
		a.queued.Charge(q, usageIn(q), 1)
	}
	return nil
}

// checkpoint returns a function that takes back what a namespace's pods are charged from now on.
func (a *admission) checkpoint(ns *namespace) (undo func()) {
	queued := a.queued.Clone()
	chargedClaims := a.chargedClaims.Clone()
	used := map[*quota][]int64{}
	for _, q := range ns.allQuotas() {
		used[q] = slices.Clone(a.account(q).used)
	}
	return func() {
		a.queued = queued
		a.chargedClaims = chargedClaims
		for q, before := range used {
			a.account(q).used = before
			a.account(q).lastRefusal = nil
		}
	}
}
