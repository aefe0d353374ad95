package controllers

import (
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
	"github.com/quotamark/quotamark/simulator/internal/virtual/worklist"
)

// ownedPod is a pod, with what its controller keeps about it.
type ownedPod struct {
	*state.Pod
	// The pod is at set.pods[position].
	set      *podSet
	position int
	// completion is set once its run time has started.
	completion *timeline.Event
}

// newPod returns a set's next pod, which the caller adds to the state.
func (m *Manager) newPod(s *podSet, class *state.PodClass) *state.Pod {
	w := s.owner
	p := m.state.NewPod(class, s.name+"-"+strconv.Itoa(s.created))
	p.OwnerReferences = w.references
	p.IsOfCustomWorkload = strings.Contains(w.key.Group, ".")
	if w.references == nil {
		p.Name, p.UID = w.key.Name, w.uid
	}
	if s.annotations != nil {
		p.Annotations = s.annotations
	}
	w.gangSize = max(w.gangSize, workload.GangSize(&p.Pod))

	owned := &ownedPod{Pod: p, set: s, position: len(s.pods)}
	m.pods[p] = owned
	s.pods = append(s.pods, owned)
	s.created++
	return p
}

// onPodBound starts a pod's run time. In a gang, that of all pods starts with the last one.
func (m *Manager) onPodBound(bound *state.Pod) {
	p := m.pods[bound]
	w := p.set.owner
	w.startedPods++
	switch {
	case w.startedPods > w.gangSize:
		m.startRunTime(p)
	case w.startedPods == w.gangSize:
		for member := range w.allPods {
			m.startRunTime(member)
		}
	}
}

// startRunTime schedules the completion of a pod that runs and ends, unless it has been scheduled.
func (m *Manager) startRunTime(p *ownedPod) {
	runTime, ends, err := workload.RunTime(&p.Pod.Pod, m.config.RunTime)
	if err != nil {
		m.config.Record(recorder.BadInput(err.Error()))
	}
	if ends && p.Node != nil && p.completion == nil {
		p.completion = m.timeline.After(runTime, timeline.Completion, func() {
			p.completion = nil
			m.state.DeletePod(p.Pod, state.Succeeded)
		})
	}
}

func (m *Manager) onPodDeleted(deletion state.PodDeletion) {
	p := m.pods[deletion.Pod]
	delete(m.pods, deletion.Pod)
	s := p.set
	s.pods[len(s.pods)-1].position = p.position
	s.pods = worklist.SwapDelete(s.pods, p.position)
	m.retryLater(s.owner.namespace.Partition)
	if p.Node != nil {
		m.checkDaemonsLater(p.Node)
	}

	switch deletion.Cause {
	case state.Succeeded:
		m.onPodSucceeded(s)
	case state.Evicted:
		m.stopRunTime(p)
		m.onPodEvicted(s)
	case state.Unwanted:
		m.stopRunTime(p)
	}
}

// stopRunTime cancels the completion of a pod that was deleted early. A gang that is no longer whole loses its
// progress: the run time of all its pods starts again with the last one.
func (m *Manager) stopRunTime(p *ownedPod) {
	m.timeline.Cancel(p.completion)
	if p.Node == nil {
		return
	}
	w := p.set.owner
	w.startedPods--
	if w.gangSize > 1 && w.startedPods == w.gangSize-1 {
		for member := range w.allPods {
			m.timeline.Cancel(member.completion)
			member.completion = nil
		}
	}
}

func (m *Manager) onPodSucceeded(s *podSet) {
	w := s.owner
	s.succeeded++
	if w.keepsFinishedPods {
		w.finishedPods++
		m.config.Quotas.AddFinishedPods(w.namespace, 1)
	}
	m.sync(s)
	m.finishIfComplete(w)
}

// onPodEvicted has a set replace its pod. A Pod that has no controller is lost.
func (m *Manager) onPodEvicted(s *podSet) {
	w := s.owner
	if w.references == nil {
		m.deleteOwner(w)
		return
	}
	w.evictions++
	// A job of a trace comes from a scheduler that requeues it without limit.
	if w.job != nil && !w.job.Replayed && w.evictions > w.backoffLimit {
		target := support.Target{Engine: support.Virtual}
		m.config.Record(recorder.Unplayed(target.Occurred(support.PastBackoffLimit, w.job.String())))
	}
	m.sync(s)
}
