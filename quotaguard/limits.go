package quotaguard

import (
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// Usage lists every limit on pods of every quota, queue and cohort. Used is what the pods with a node use of it, which
// unlike a quota's status leaves out pending pods.
func (v *Verdict) Usage() (usage []Footprint) {
	m := v.measured
	a := emptyAdmission(m.input, m.tenancy, m.footprints)
	a.chargeExisting(m.input, m.footprints)
	for _, account := range a.accounts {
		for i, key := range account.keys {
			used := resources.Quantity(key, account.used[i])
			usage = append(usage, Footprint{Quota: account.Quota, Key: key, Hard: account.Spec.Hard[key], Used: used})
		}
	}
	for _, q := range m.tenancy.queueSet.All() {
		usage = append(usage, m.tenancy.queues[q].describeLimits(m.footprints.queues.podUsage)...)
	}
	return usage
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
