package kueue

import (
	"cmp"
	"slices"

	"github.com/quotamark/quotamark/internal/queues"
)

// pendingQueue holds the workloads that wait for one ClusterQueue.
type pendingQueue struct {
	*queues.Queue
	// isStrictFIFO is set if no workload may be admitted before one that is ahead of it.
	isStrictFIFO bool
	// avoidsBorrowing is set if a later flavor that fits without borrowing is preferred to one that has to borrow.
	avoidsBorrowing bool
	// entries is in queue order. The first is the head.
	entries []entry
}

// entry is a workload in a pending queue.
type entry struct {
	*Workload
	// index is the workload's position in the list that Admit was given.
	index    int
	decision *Decision
}

// compareQueueOrder puts the higher priority first, then the older workload, and then the earlier in the list.
func compareQueueOrder(a, b entry) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), a.index-b.index)
}

// enqueue sorts workloads into one pending queue for each ClusterQueue. For a workload whose queue is missing or does
// not accept it, it fills in the decision instead. decisions is indexed like waiting.
func (a *Admission) enqueue(waiting []*Workload, decisions []Decision) (pending []*pendingQueue) {
	byClusterQueue := map[*queues.Queue]*pendingQueue{}
	for i, w := range waiting {
		q, err := a.QueueOf(w)
		if err == nil {
			err = a.checkAccepts(w, q)
		}
		if err != nil {
			decisions[i] = notQueued(err)
			continue
		}
		if byClusterQueue[q] == nil {
			spec := &a.clusterQueues[q.Object.Name].Spec
			byClusterQueue[q] = &pendingQueue{
				Queue:           q,
				isStrictFIFO:    spec.QueueingStrategy == strictFIFO,
				avoidsBorrowing: spec.FlavorFungibility.WhenCanBorrow == tryNextFlavor,
			}
			pending = append(pending, byClusterQueue[q])
		}
		byClusterQueue[q].entries = append(byClusterQueue[q].entries, entry{w, i, &decisions[i]})
	}
	for _, p := range pending {
		slices.SortFunc(p.entries, compareQueueOrder)
	}
	return pending
}

// runCycle simulates one scheduling cycle, which tries to admit the head of every pending queue. It reports whether
// any workload has left its pending queue, either admitted or found inadmissible.
func runCycle(usage queues.Usage, pending []*pendingQueue) (changed bool) {
	// 1. Assign flavors to every head, all against the same usage.
	assignments := make([]assignment, len(pending))
	for i, p := range pending {
		assignments[i] = p.assignFlavors(usage)
	}

	// 2. Put those that borrow least first, and otherwise keep the queue order.
	slices.SortFunc(assignments, func(a, b assignment) int {
		return cmp.Or(a.borrowing-b.borrowing, compareQueueOrder(a.pending.entries[0], b.pending.entries[0]))
	})

	// 3. Admit each that still fits after those before it.
	var releases []func()
	for _, a := range assignments {
		head := a.pending.entries[0]
		switch {
		case a.mode != modeFit:
			head.decision.Why = a.why
			head.decision.MissingQuotas = a.missingQuotas
			if a.mode == modePreempt {
				release := a.reserve(usage)
				releases = append(releases, release)
			}
			if a.pending.isStrictFIFO {
				continue
			}
		case !a.stillFits(usage):
			// It stays at the head, and gets a new assignment in the next cycle.
			head.decision.Why = "a workload of another queue in its cohort is ahead of it"
			continue
		default:
			for fr, amount := range a.amounts {
				usage.Add(a.pending.Queue, fr, amount)
			}
			*head.decision = Decision{Queue: a.pending.Queue, Flavors: a.flavors}
		}
		a.pending.entries = a.pending.entries[1:]
		changed = true
	}

	// 4. Release the reservations, which last for one cycle.
	for _, release := range releases {
		release()
	}
	return changed
}
