package quotaguard

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// hardLimit is one limit, on one resource, that a group's whole nodes count against.
type hardLimit interface {
	// hard returns the most that the limit can ever allow.
	hard() int64
	// unreadable returns an error if some of the nodes that count against the limit cannot be listed.
	unreadable() error
	// isJointWith reports whether spending from this limit can leave less of the other.
	isJointWith(other hardLimit) bool

	// free returns what is left of the limit, but at most enough, which saves a queue a search through its flavors.
	// It is negative if the limit has been passed.
	free(b balance, enough int64) int64
	// spend takes an amount from what is left.
	spend(b balance, amount int64)
	// describe returns the limit with what is used of it.
	describe(b balance) Footprint
}

// nodeCharge is what one node of a group costs against one hard limit.
type nodeCharge struct {
	limit    hardLimit
	resource corev1.ResourceName
	cost     int64
	// roundUp lets the last node pass the limit.
	roundUp bool
}

// nodesIn returns how many nodes the free part of the limit pays for.
func (c nodeCharge) nodesIn(free int64) int {
	if free <= 0 {
		return 0
	}
	if c.roundUp {
		free += c.cost - 1
	}
	return int(min(free/c.cost, math.MaxInt32))
}

func (c nodeCharge) isOfBudget() bool {
	_, isBudget := c.limit.(budgetLimit)
	return isBudget
}

// balance holds what is left of all hard limits, perhaps after some more nodes.
type balance struct {
	// spent is what those nodes cost the quotas and the budgets, on top of their footprints.
	spent map[hardLimit]int64
	// queued is the queues' footprints, with those nodes.
	queued queues.FlexibleUsage
}

// fork returns a copy that can be spent from. Nothing may have been spent from b itself.
func (b balance) fork() balance {
	return balance{spent: map[hardLimit]int64{}, queued: b.queued.Fork()}
}

// free returns what is left of a charge's limit.
func (b balance) free(c nodeCharge) int64 { return c.limit.free(b, resources.Max) }

// allowsNode reports whether a charge's limit has room for another node.
func (b balance) allowsNode(c nodeCharge) bool { return c.nodesIn(c.limit.free(b, c.cost)) > 0 }

// describe returns a charge's limit, with what is used of it.
func (b balance) describe(c nodeCharge) Limit {
	if c.isOfBudget() {
		return Limit{Rule: Budget, Footprint: c.limit.describe(b)}
	}
	return Limit{Rule: Ceiling, Footprint: c.limit.describe(b)}
}

// spend takes the cost of some nodes from a charge's limit.
func (b balance) spend(c nodeCharge, nodes int) { c.limit.spend(b, resources.Times(c.cost, nodes)) }

// quotaLimit is a quota's limit on one resource.
type quotaLimit struct {
	*quotaFootprint
	resource corev1.ResourceName
}

func (l quotaLimit) hard() int64 { return l.quota.bounds[l.resource].hard }

func (l quotaLimit) unreadable() error { return l.quota.uncountable }

func (l quotaLimit) isJointWith(other hardLimit) bool { return other == hardLimit(l) }

func (l quotaLimit) free(b balance, enough int64) int64 {
	return min(l.hard()-l.used(l.resource)-b.spent[l], enough)
}

func (l quotaLimit) spend(b balance, amount int64) { b.spent[l] = resources.Sum(b.spent[l], amount) }

func (l quotaLimit) describe(b balance) Footprint {
	footprint := l.quotaFootprint.describe(l.resource)
	if spent := b.spent[l]; spent > 0 {
		footprint.Used.Add(resources.Quantity(l.resource, spent))
	}
	return footprint
}

// queueLimit is what a ClusterQueue and its cohorts allow of one resource, in the flavors that a node can be
// charged to.
type queueLimit struct {
	queue  *queue
	choice queues.FlavorChoice
}

func (l *queueLimit) hard() int64 { return l.choice.PotentialAvailable() }

func (l *queueLimit) unreadable() error { return l.queue.root.uncountable }

func (l *queueLimit) isJointWith(other hardLimit) bool {
	o, isQueue := other.(*queueLimit)
	return isQueue && l.queue.root == o.queue.root && l.choice.Resource == o.choice.Resource
}

func (l *queueLimit) free(b balance, enough int64) int64 { return b.queued.Available(l.choice, enough) }

func (l *queueLimit) spend(b balance, amount int64) { b.queued.Add(l.choice, amount) }

// describe returns the queue's own limit or a cohort's, whichever has less left.
func (l *queueLimit) describe(b balance) Footprint {
	return l.queue.describe(b.queued.Shortage(l.choice))
}
