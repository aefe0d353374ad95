package controllers

import (
	"math"
	"strconv"
	"time"

	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// ownedPod is a pod, with what its controller keeps about it.
type ownedPod struct {
	*state.Pod
	// The pod is at set.pods[position].
	set      *podSet
	position int
	// completion is set once its run time has started, which was at startedAt.
	completion *timeline.Event
	startedAt  time.Time
	// deadline is set if it runs and has activeDeadlineSeconds.
	deadline *timeline.Event
}

// newPod returns a set's next pod, which the caller adds to the state.
func (m *Manager) newPod(s *podSet, class *state.PodClass) *state.Pod {
	w := s.owner
	p := m.state.NewPod(class, s.name+"-"+strconv.Itoa(s.created))
	p.OwnerReferences = w.references
	if w.isBarePod() {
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
	s, w := p.set, p.set.owner
	s.running++
	w.startedPods++
	switch {
	case w.startedPods > w.gangSize:
		m.startRunTime(p)
	case w.startedPods == w.gangSize:
		for member := range w.allPods {
			m.startRunTime(member)
		}
	}
	if seconds := p.Spec.ActiveDeadlineSeconds; seconds != nil {
		limit := time.Duration(min(*seconds, math.MaxInt32)) * time.Second
		p.deadline = m.timeline.After(limit, timeline.Completion, func() {
			m.state.DeletePod(bound, state.DeadlineExceeded)
		})
	}
	if s.isOrdered {
		m.sync(s)
	} else if s.request != nil {
		m.config.Queues.Update(s.request)
	}
}

// startRunTime schedules the completion of a pod that runs and ends, unless it has been scheduled.
func (m *Manager) startRunTime(p *ownedPod) {
	runTime, ends, err := workload.RunTime(&p.Pod.Pod, m.config.RunTime)
	if err != nil {
		m.config.Record(recorder.BadInput(err.Error()))
	}
	if ends && p.Node != nil && p.completion == nil {
		p.startedAt = m.timeline.Now()
		p.completion = m.timeline.After(runTime-p.set.owner.savedWork, timeline.Completion, func() {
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
	m.timeline.Cancel(p.deadline)
	m.blocked.notePartition(s.owner.namespace.Partition)
	s.backoff.isAwake = true
	if p.Node != nil {
		s.running--
		m.checkDaemonsLater(p.Node)
	}

	switch deletion.Cause {
	case state.Succeeded:
		m.onPodSucceeded(s)
	case state.Unwanted:
		m.stopRunTime(p)
	default:
		m.stopRunTime(p)
		m.onPodFailed(s, deletion.Cause != state.DeadlineExceeded)
	}
}

// stopRunTime cancels the completion of a pod that was deleted early. A gang that is no longer whole loses its
// progress since its last checkpoint: the run time of all its pods starts again with the last one.
func (m *Manager) stopRunTime(p *ownedPod) {
	m.timeline.Cancel(p.completion)
	if p.Node == nil {
		return
	}
	w := p.set.owner
	w.startedPods--
	if p.completion != nil {
		w.savedWork += workload.SavedWork(&p.Pod.Pod, m.timeline.Since(p.startedAt))
	}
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
	if s.failures != nil {
		s.failures.inARow = 0
	}
	m.keepFinishedPod(w)
	m.resubmitIfPerPod(s)
	m.sync(s)
	m.finishIfComplete(w)
}
