package kueue

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// node is a ClusterQueue or a cohort, as a Scheduler keeps it.
type node struct {
	*queues.Queue
	parent *node
	// cohorts and clusterQueues are its children.
	cohorts, clusterQueues []*node
	tree                   *tree
	// quotas holds its SubtreeQuota of each FlavorResource, sorted by resource.
	quotas charges
	// weight and lendable are for fair sharing. lendable holds the most that its parent can ever have of each resource.
	weight   float64
	lendable resources.Amounts

	// The rest is for a ClusterQueue.
	policies
	pending pendingQueue
	// admitted is in the order in which the workloads would be preempted. It is empty unless the tree has preemption.
	admitted []*Workload
}

// tree is the ClusterQueues that are scheduled together, since a decision for one can affect the others.
type tree struct {
	clusterQueues []*node
	// buckets counts those of all its pending queues.
	buckets, maxExactBuckets int
	// hasPreemption is set if any of its queues may preempt.
	hasPreemption bool
	// isDirty is set if a cycle may change something, and hasFreedQuota if inadmissible workloads are due another try.
	isDirty, hasFreedQuota bool
	// arrivals holds the workloads that have been added since it was last scheduled.
	arrivals []*Workload
}

// buildNodes gives the scheduler a node for each of Kueue's queues and cohorts.
func (s *Scheduler) buildNodes() {
	a := s.admission
	all := slices.DeleteFunc(slices.Clone(a.set.All()), (*queues.Queue).IsGangSchedulerQueue)
	if s.options.Seed != 0 {
		// Kueue visits the children of a cohort in no fixed order.
		rand.New(rand.NewPCG(s.options.Seed, 0)).Shuffle(len(all), reflect.Swapper(all))
	}
	for _, q := range all {
		s.nodes[q] = newNode(q)
	}
	for _, cohort := range a.objects.Cohorts {
		n := s.nodes[a.set.Get(queues.Name{Kind: queues.Cohort, Name: cohort.Name})]
		n.weight, _ = cohort.Spec.FairSharing.weight() // a bad one makes its tree inactive
	}
	trees := map[*queues.Queue]*tree{}
	for _, q := range all {
		n, root := s.nodes[q], q.Root()
		if s.blocksAdmission() {
			// Then any workload can hold up any other.
			root = nil
		}
		trees[root] = cmp.Or(trees[root], &tree{maxExactBuckets: maxExactBuckets})
		n.tree = trees[root]
		n.parent = s.nodes[q.Parent]
		if q.Kind() == queues.Cohort {
			if n.parent != nil {
				n.parent.cohorts = append(n.parent.cohorts, n)
			}
			continue
		}
		object := a.clusterQueues[q.Object.Name]
		n.policies = policiesOf(object)
		n.tree.hasPreemption = n.tree.hasPreemption || n.mayPreempt()
		n.weight, _ = object.Spec.FairSharing.weight() // a bad one makes the queue inactive
		n.tree.clusterQueues = append(n.tree.clusterQueues, n)
		if n.parent != nil {
			n.parent.clusterQueues = append(n.parent.clusterQueues, n)
		}
	}
}

func newNode(q *queues.Queue) *node {
	n := &node{Queue: q, weight: 1, lendable: resources.Amounts{}}
	for _, fr := range q.FlavorResources() {
		n.quotas = append(n.quotas, charge{fr, q.Limit(fr).SubtreeQuota})
	}
	if q.Parent != nil {
		for fr := range q.Root().Limits {
			n.lendable[fr.Resource] = resources.Sum(n.lendable[fr.Resource], q.Parent.PotentialAvailable(fr))
		}
	}
	return n
}

func (n *node) root() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

// contains reports whether other is n or is below it.
func (n *node) contains(other *node) bool {
	for other != nil && other != n {
		other = other.parent
	}
	return other != nil
}

// childAbove returns the child of n that contains a node below n.
func (n *node) childAbove(descendant *node) *node {
	for descendant.parent != n {
		descendant = descendant.parent
	}
	return descendant
}

// charge adds some charges to a queue's usage or, with a sign of -1, takes them off.
func (s *Scheduler) charge(n *node, all charges, sign int64) {
	for _, c := range all {
		s.usage.Add(n.Queue, c.FlavorResource, sign*c.amount)
	}
}

// fits reports whether a queue can have all of some charges now.
func (s *Scheduler) fits(n *node, all charges) bool {
	return !slices.ContainsFunc(all, func(c charge) bool {
		return c.amount > max(s.usage.Admissible(n.Queue, c.FlavorResource), 0)
	})
}

// unused returns how much of its own quota a node has left. That is negative if it borrows.
func (s *Scheduler) unused(n *node, fr queues.FlavorResource) int64 {
	return n.quotas.of(fr) - s.usage.Used(n.Queue, fr)
}

// borrowsAny reports whether a node uses more than its own quota of any of some FlavorResources.
func (s *Scheduler) borrowsAny(n *node, among []queues.FlavorResource) bool {
	return slices.ContainsFunc(among, func(fr queues.FlavorResource) bool { return s.unused(n, fr) < 0 })
}
