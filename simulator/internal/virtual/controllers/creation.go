package controllers

import (
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// awaitPods lists a set as blocked until it has the pods that it lacks, which are of the given class.
func (m *Manager) awaitPods(s *podSet, class *state.PodClass) {
	s.blockedClass = class
	m.blocked.add(s, s.initialKey())
	m.blocked.notePartition(s.owner.namespace.Partition)
}

func (m *Manager) unblock(s *podSet) {
	m.blocked.remove(s)
	s.blockedClass = nil
}

// neededAtOnce returns the pods that a blocked set must be able to create together: one, or those of its whole gang.
func (s *podSet) neededAtOnce() []quota.Pods {
	if s.owner.gang != nil {
		return s.owner.gang.members
	}
	return []quota.Pods{{Class: s.blockedClass, Count: 1}}
}

func (s *podSet) initialKey() blockedKey {
	needed := s.neededAtOnce()
	key := blockedKey{class: s.blockedClass, pods: needed[0].Count}
	if len(needed) > 1 {
		key.mixedGang = s.owner
	}
	return key
}

// createMissingPods gives the blocked sets their pods as far as the quotas allow, the oldest set first.
func (m *Manager) createMissingPods() {
	keys := m.blocked.takeKeysToRetry()
	m.passBegan = m.state.LastSerial()
	if !m.config.Exhaustive {
		m.blocked.queues.Serve(keys, m.fill)
		return
	}
	for _, s := range m.blocked.queues.All() {
		if s.blockedClass != nil {
			m.fill(s)
		}
	}
}

// fill creates a blocked set's pods until it has them all or one is refused. It reports whether the set has left its
// wait queue, for good or for another.
func (m *Manager) fill(s *podSet) (hasLeft bool) {
	for s.missingPods() > 0 {
		needed := s.neededAtOnce()
		switch {
		case m.state.PodCount()+needed[0].Count > m.config.MaxPods:
			const format = "the cluster needs more than %d pods at once, which is the virtual engine's limit"
			m.err = fmt.Errorf(format, m.config.MaxPods)
			return false
		case m.config.Quotas.CheckAll(needed) != nil:
			s.backoff.onRefused(m.timeline.Now())
			return m.requeueRefused(s)
		case m.awaitRetry(s):
			return true
		case s.owner.gang != nil:
			return m.startGang(s)
		}
		m.state.AddPod(m.newPod(s, s.blockedClass))
		m.waitsChanged.Add(s.owner)
	}
	s.backoff.reset()
	m.unblock(s)
	return true
}

// requeueRefused moves a set behind the others that are short of the same, and reports whether it has moved.
func (m *Manager) requeueRefused(s *podSet) (hasMoved bool) {
	shortages := m.config.Quotas.Shortages(s.neededAtOnce())
	if len(shortages) == 0 || slices.Contains(shortages, s.blockedKey.shortage) {
		return false
	}
	if s.blockedKey.lacksNodes() {
		m.waitsChanged.Add(s.owner)
	}
	return m.blocked.move(s, blockedKey{shortage: slices.MinFunc(shortages, func(a, b quota.Shortage) int {
		return resources.VarietyRank(a.Key) - resources.VarietyRank(b.Key)
	})})
}
