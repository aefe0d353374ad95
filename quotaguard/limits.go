package quotaguard

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// Usage lists every limit on pods of every quota, queue and cohort. Used is what the pods with a node use of it, which
// unlike a quota's status leaves out pending pods.
func (v *Verdict) Usage() (usage []Footprint) {
	for _, standing := range v.measured.standings(false) {
		usage = append(usage, standing.Footprint)
	}
	return usage
}

// Standing is one limit with its use. Hard is the most that can be used: for a queue, with all that it may borrow.
type Standing struct {
	Footprint
	// Nominal is a queue's own quota, or a cohort's with what its members lend. For a quota it is Hard.
	Nominal resource.Quantity
}

// Standings is like Usage, but also counts the pending pods, as a quota's status does.
func (v *Verdict) Standings() []Standing { return v.measured.standings(true) }

func (m *measurement) standings(withPending bool) (all []Standing) {
	a := newAdmission(m.input, m.tenancy, m.footprints)
	if withPending {
		a.chargePending(m.input)
	}
	for _, q := range m.tenancy.quotas {
		account := a.account(q)
		for i, key := range account.keys {
			hard, used := account.Spec.Hard[key], resources.Quantity(key, account.used[i])
			all = append(all, Standing{Footprint{Quota: account.Quota, Key: key, Hard: hard, Used: used}, hard})
		}
	}
	for _, q := range m.tenancy.queueSet.All() {
		for _, f := range m.tenancy.queues[q].describeLimits(a.queued) {
			own := q.Limit(queues.FlavorResource{Flavor: f.Flavor, Resource: f.Key})
			nominal := f.Hard
			if !q.IsGangSchedulerQueue() {
				nominal = resources.Quantity(f.Key, own.SubtreeQuota)
			}
			all = append(all, Standing{f, nominal})
		}
	}
	return all
}

// chargePending charges the pods that have no node, whether or not they fit. Kueue charges only those it has admitted.
func (a *admission) chargePending(in *input) {
	for _, pod := range in.pods.unbound {
		if pod.boundOrNominatedNode() != "" {
			continue
		}
		for _, q := range a.tenancy.namespaces[pod.Namespace].allQuotas() {
			a.account(q).chargePods(pod.class, 1)
		}
		for _, q := range a.tenancy.queuesOf(pod.Namespace, pod.class) {
			if !pod.status.queued {
				a.queued.Charge(q, pod.class.queueUsage(nil).ChargedTo(q), 1)
			}
		}
	}
}

// describeLimits lists the most that a queue can use of each flavor's resources, with what it is charged for them.
func (q *queue) describeLimits(charged queues.FlexibleUsage) (limits []Footprint) {
	for _, limited := range q.FlavorResources() {
		limits = append(limits, q.describe(queues.Shortage{
			Queue:          q.Queue,
			FlavorResource: limited,
			Used:           charged.Used(q.Queue, limited),
			Limit:          q.PotentialAvailable(limited),
		}))
	}
	return limits
}

// LimitsPods reports whether any quota or queue of a snapshot limits pods, their resources or their devices. It reads
// only the namespaces, the quotas and the queues.
func LimitsPods(s *Snapshot) bool { return newTenancy(s).limitsPods }
