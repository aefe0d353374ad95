package controllers

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/queueing"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// This file makes a podSet a queueing.PodSet.

// Template returns the set's pod as Kueue judges it. One that is admitted by itself has been through admission.
func (s *podSet) Template() *corev1.PodTemplateSpec {
	if !s.isAdmittedPerPod {
		return s.manager.state.ForKueue(s.template)
	}
	pod := s.manager.state.ClassOf(s.template, nil).Pod
	return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

// Requested returns how many pods the set needs quota for, if it is admitted in full.
func (s *podSet) Requested() int { return s.wantedWith(s.parallelism, s.completions) }

// IsReady reports whether as many of the set's pods run or have succeeded as it starts with.
func (s *podSet) IsReady() bool {
	if s.isAdmittedPerPod {
		return s.running > 0
	}
	parallelism, completions := s.size()
	if completions != noCompletions {
		parallelism = min(parallelism, completions)
	}
	return s.running+s.succeeded >= parallelism
}

// OnQueued notes that the set waits for Kueue.
func (s *podSet) OnQueued() { s.manager.waitsChanged.Add(s.owner) }

// OnAdmitted lets the set create its pods.
func (s *podSet) OnAdmitted() {
	s.manager.waitsChanged.Add(s.owner)
	s.backoff.isAwake = true
	s.manager.sync(s)
}

// OnEvicted deletes the set's pods. They do not count as failed, since Kueue suspends their Job.
func (s *podSet) OnEvicted(eviction kueue.Eviction) {
	m, w := s.manager, s.owner
	m.recordEviction(w, []*podSet{s}, recorder.ByKueue(eviction.Reason, eviction.Message),
		eviction.Reason == kueue.PodsReadyTimeout)
	m.waitsChanged.Add(w)
	switch {
	case s.isAdmittedPerPod && len(s.pods) > 0:
		// Kueue deletes a pod that it manages by itself, and the replacement is a new workload.
		m.state.DeletePod(s.pods[0].Pod, state.Drained)
	case eviction.IsDeactivated() && w.job != nil:
		m.finish(w, true)
	default:
		m.deleteSurplusPods(s)
		m.finishIfComplete(w)
	}
}

// recordEviction tells the recorder that some of a workload's sets are about to lose their pods.
func (m *Manager) recordEviction(w *owner, of []*podSet, cause string, isTimeout bool) {
	event := recorder.JobEvicted{
		UID: w.uid, Name: w.key.Kind + " " + w.key.Namespace + "/" + w.key.Name, Cause: cause, IsTimeout: isTimeout,
	}
	for _, s := range of {
		for _, p := range s.pods {
			event.Pods = append(event.Pods, p.UID)
		}
	}
	m.config.Record(event)
}

// assignment returns the set's queue and flavors, or nil unless Kueue has admitted it.
func (s *podSet) assignment() *kueue.Outcome {
	if s.request == nil {
		return nil
	}
	return s.request.Assignment()
}

// size returns the set's parallelism and completions, as Kueue has lowered them if it has admitted the set in part.
func (s *podSet) size() (parallelism, completions int) {
	assignment := s.assignment()
	if assignment == nil {
		return s.parallelism, s.completions
	}
	switch admitted, allowsPartial := assignment.Parallelism(); {
	case !allowsPartial:
		return s.parallelism, s.completions
	case s.syncsCompletions:
		return admitted, admitted
	default:
		return admitted, s.completions
	}
}

// resubmitIfPerPod queues a set again whose pod has gone, if each of its pods is a workload of its own.
func (m *Manager) resubmitIfPerPod(s *podSet) {
	if !s.isAdmittedPerPod {
		return
	}
	m.config.Queues.Withdraw(s.request)
	if s.Requested() > 0 {
		m.config.Queues.Submit([]*queueing.Request{s.request})
	}
}
