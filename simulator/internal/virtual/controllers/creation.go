package controllers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/worklist"
)

// blockedSets holds the pod sets of one partition that lack pods.
type blockedSets = worklist.Queues[blockedKey, *podSet]

// blockedKey groups pod sets that quota admission would give the same answer: by the class of their pods before the
// first attempt, and by what they are short of after it.
type blockedKey struct {
	class    *state.PodClass
	shortage quota.Shortage
}

// block queues a set for the pods that it lacks, which are of the given class.
func (m *Manager) block(s *podSet, class *state.PodClass) {
	partition := s.owner.namespace.Partition
	if m.blocked[partition] == nil {
		m.blocked[partition] = blockedSets{}
	}
	s.blockedClass = class
	s.blockedKey = blockedKey{class: class}
	m.blocked[partition].Add(s.blockedKey, s)
	m.toRetry.Add(partition)
}

func (m *Manager) unblock(s *podSet) {
	m.blocked[s.owner.namespace.Partition].Remove(s.blockedKey, s)
	s.blockedClass = nil
}

// retryLater notes that some quota of a partition has been freed.
func (m *Manager) retryLater(partition *state.Partition) {
	if len(m.blocked[partition]) > 0 {
		m.toRetry.Add(partition)
	}
}

// createMissingPods gives the blocked sets their pods as far as the quotas allow, the oldest set first.
func (m *Manager) createMissingPods() {
	partitions := m.toRetry.Take()
	if m.config.Exhaustive {
		for _, partition := range append(partitions, m.state.Policy.Partitions...) {
			for _, s := range m.blocked[partition].All() {
				m.fill(s)
			}
		}
		return
	}
	for _, partition := range partitions {
		blocked := m.blocked[partition]
		blocked.Serve(slices.Collect(maps.Keys(blocked)), m.fill)
	}
}

// fill creates a blocked set's pods until it has them all or one is refused. It reports whether the set has left its
// wait queue, for good or for another.
func (m *Manager) fill(s *podSet) (hasLeft bool) {
	for s.missingPods() > 0 {
		if m.state.PodCount() >= m.config.MaxPods {
			const format = "the cluster needs more than %d pods at once, which is the virtual engine's limit"
			m.err = fmt.Errorf(format, m.config.MaxPods)
			return false
		}
		if m.config.Quotas.Check(s.blockedClass) != nil {
			return m.requeueRefused(s)
		}
		m.state.AddPod(m.newPod(s, s.blockedClass))
		m.waitsChanged.Add(s.owner)
	}
	m.unblock(s)
	return true
}

// requeueRefused moves a set behind the others that are short of the same, and reports whether it has moved.
func (m *Manager) requeueRefused(s *podSet) (hasMoved bool) {
	shortages := m.config.Quotas.Shortages(s.blockedClass)
	if len(shortages) == 0 || slices.Contains(shortages, s.blockedKey.shortage) {
		return false
	}
	blocked := m.blocked[s.owner.namespace.Partition]
	blocked.Remove(s.blockedKey, s)
	s.blockedKey = blockedKey{shortage: slices.MinFunc(shortages, func(a, b quota.Shortage) int {
		return worklist.KeyRank(a.Key) - worklist.KeyRank(b.Key)
	})}
	blocked.Add(s.blockedKey, s)
	return true
}
