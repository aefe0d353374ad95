package queueing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/worklist"
)

// queuedWorkload is the requests that Kueue admits together.
type queuedWorkload struct {
	worklist.Order
	namespace *state.Namespace
	requests  []*Request

	// policyVersion is that of the policy under which it is queued, or 0. The fields below hold only for that one.
	policyVersion int
	workload      *kueue.Workload
	// outcomes has one for each request. They share one Decision.
	outcomes []kueue.Outcome
	// key is that of its wait queue, and initialKey the one that it started with.
	key, initialKey waitKey
	// isInvalid is set if Kueue could never admit it as it is, for example as its queue does not exist.
	isInvalid bool
	// why is Kueue's last answer.
	why string
}

// waitKey groups waiting workloads that would get the same answer: by their request before the first attempt, and
// by the quota that they lack after it.
type waitKey struct {
	request string
	missing kueue.MissingQuota
}

func (w *queuedWorkload) decision() *kueue.Decision { return w.outcomes[0].Decision }

// enqueue puts a workload into its wait queue, unless it is there.
func (m *Manager) enqueue(w *queuedWorkload) {
	if w.policyVersion == m.state.Policy.Version {
		return
	}
	members := make([]kueue.Member, len(w.requests))
	var podSets []byte
	for i, r := range w.requests {
		pod := m.state.ClassOf(r.template, nil).Pod
		members[i] = kueue.Member{Meta: r.meta, Spec: &pod.Spec, Count: r.set.Wanted()}
		podSets = fmt.Append(podSets, r.template.ID, members[i].Count, " ")
		r.set.OnQueued()
	}
	w.policyVersion = m.state.Policy.Version
	w.workload, w.outcomes = m.admission.Prepare(members)
	w.Priority = w.workload.Priority
	w.why = w.decision().Why
	w.isInvalid = w.why != ""
	w.initialKey = waitKey{request: fmt.Sprint(string(podSets), w.Priority, " ", w.workload.LocalQueue, w.why)}
	w.key = w.initialKey

	p := m.partitionOf(w.namespace.Partition)
	p.waiting.Add(w.key, w)
	// Behind another workload with the same request, it cannot fit either.
	if p.waiting[w.key][0] == w {
		m.retryLater(p)
	}
}

func (m *Manager) dequeue(w *queuedWorkload) {
	if w.policyVersion == m.state.Policy.Version {
		m.partitionOf(w.namespace.Partition).waiting.Remove(w.key, w)
	}
	w.policyVersion = 0
}

func (m *Manager) retryLater(p *partition) {
	if len(p.waiting) > 0 {
		m.toRetry.Add(p)
	}
}

// HasWork reports whether Admit might admit a workload.
func (m *Manager) HasWork() bool { return !m.toRetry.IsEmpty() }

// Admit admits every waiting workload that fits, in Kueue's order.
func (m *Manager) Admit() {
	for _, p := range m.toRetry.Take() {
		m.admitIn(p, m.config.Exhaustive && !p.hasCohort)
	}
	if m.config.Exhaustive {
		m.OfferAll()
	}
}

// OfferAll offers Kueue every waiting workload. After Admit none fits, but each gets its own, present answer.
func (m *Manager) OfferAll() {
	for _, key := range m.state.Policy.Partitions {
		m.admitIn(m.partitionOf(key), true)
	}
}

// admitIn offers Kueue only the head of each wait queue. If every workload that was offered from a queue is admitted
// or moves to another, the ones behind might have been admitted before others. So it takes the trial back, offers
// twice as many of that queue, and tries again. With offerAll, it offers every workload at once.
func (m *Manager) admitIn(p *partition, offerAll bool) {
	// extra is how many are offered from each queue besides its head.
	extra := map[waitKey]int{}
	for {
		offered := p.selectOffered(extra, offerAll)
		admitted := m.decide(p, offered)
		needsMore := p.deepen(offered, extra)
		p.requeueRefused(offered)
		if !needsMore {
			for _, w := range admitted {
				m.start(w)
			}
			return
		}
		for _, w := range admitted {
			for i, r := range w.requests {
				w.outcomes[i].Charge(p.usage, m.state.Policy.Limits.Queues, -r.set.Wanted())
			}
		}
	}
}

// selectOffered returns the first workloads of each wait queue, oldest first.
func (p *partition) selectOffered(extra map[waitKey]int, offerAll bool) (offered []*queuedWorkload) {
	for key, waiting := range p.waiting {
		if offerAll {
			extra[key] = len(waiting)
		}
		if !waiting[0].isInvalid {
			offered = append(offered, waiting[:min(len(waiting), 1+extra[key])]...)
		}
	}
	slices.SortFunc(offered, func(a, b *queuedWorkload) int { return cmp.Compare(a.Serial, b.Serial) })
	return offered
}

// decide runs Kueue's admission, which charges the partition's usage for the workloads that it returns.
func (m *Manager) decide(p *partition, offered []*queuedWorkload) (admitted []*queuedWorkload) {
	workloads := make([]*kueue.Workload, len(offered))
	for i, w := range offered {
		workloads[i] = w.workload
	}
	for i, decision := range m.admission.Admit(p.usage, workloads) {
		w := offered[i]
		*w.decision() = decision
		w.why = decision.Why
		if decision.Queue != nil {
			admitted = append(admitted, w)
		}
	}
	return admitted
}

// deepen doubles the offer from each wait queue whose last offered workload leaves it while more wait behind.
// It reports whether there was such a queue.
func (p *partition) deepen(offered []*queuedWorkload, extra map[waitKey]int) (found bool) {
	for _, w := range offered {
		leaves := w.decision().Queue != nil || w.nextKey() != w.key
		waiting, last := p.waiting[w.key], extra[w.key]
		if leaves && last+1 < len(waiting) && waiting[last] == w {
			extra[w.key] = 2*last + 1
			found = true
		}
	}
	return found
}

// requeueRefused moves each refused workload behind the others that lack the same quota.
func (p *partition) requeueRefused(offered []*queuedWorkload) {
	for _, w := range offered {
		if next := w.nextKey(); w.decision().Queue == nil && next != w.key {
			p.waiting.Remove(w.key, w)
			w.key = next
			p.waiting.Add(next, w)
		}
	}
}

// nextKey returns the wait queue that a workload belongs in after Kueue's last answer.
func (w *queuedWorkload) nextKey() waitKey {
	missing := w.decision().MissingQuotas
	switch {
	case len(missing) == 0:
		return w.initialKey
	case slices.Contains(missing, w.key.missing):
		return w.key
	}
	return waitKey{missing: slices.MinFunc(missing, func(a, b kueue.MissingQuota) int {
		return worklist.KeyRank(a.Resource) - worklist.KeyRank(b.Resource)
	})}
}

// start lets an admitted workload's pod sets create their pods. Kueue's admission has charged them already.
func (m *Manager) start(w *queuedWorkload) {
	m.dequeue(w)
	delete(m.podGroups, w.requests[0].podGroup())
	for i, r := range w.requests {
		r.workload = nil
		r.assignment = &w.outcomes[i]
		r.podsHeld = r.set.Wanted()
		r.set.OnAdmitted()
	}
}
