package controllers

import (
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// The first and the longest delay after which the Job controller replaces a pod that has failed.
const firstReplacementDelay, longestReplacementDelay = 10 * time.Second, 10 * time.Minute

// defaultBackoffLimit is that of a Job which sets none.
const defaultBackoffLimit = 6

// jobFailures counts the failed pods of a set that Kubernetes' Job controller runs.
type jobFailures struct {
	spec *batchv1.JobSpec
	// counted is compared with the backoffLimit. inARow counts all since a pod last succeeded.
	counted, inARow int
	// replacement is set while the controller waits before it creates another pod.
	replacement *timeline.Event
}

// actionOn returns what the Job's podFailurePolicy does about a pod that has failed, with or without a disruption.
func (f *jobFailures) actionOn(isDisruption bool) batchv1.PodFailurePolicyAction {
	matches := func(pattern batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return isDisruption && pattern.Type == corev1.DisruptionTarget && pattern.Status != corev1.ConditionFalse
	}
	for _, rule := range ptr.Deref(f.spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, matches) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

// onPodFailed has a set replace a pod that was evicted or has passed its deadline, unless that ends its workload.
func (m *Manager) onPodFailed(s *podSet, isDisruption bool) {
	w := s.owner
	if !isDisruption {
		m.keepFinishedPod(w)
	}
	switch {
	case w.isBarePod() && isDisruption:
		m.deleteOwner(w)
	case w.isBarePod(), s.failures != nil && !m.countFailure(s, isDisruption):
		m.fail(w)
	case w.gang != nil:
		m.requeueGang(w)
	default:
		m.resubmitIfPerPod(s)
		m.sync(s)
	}
}

// countFailure counts a Job's failed pod, and reports whether the Job goes on. If so, it puts the replacement off by a
// delay that doubles with each failure in a row.
func (m *Manager) countFailure(s *podSet, isDisruption bool) (goesOn bool) {
	f := s.failures
	action := f.actionOn(isDisruption)
	if action != batchv1.PodFailurePolicyActionIgnore {
		f.counted++
	}
	limit := int(ptr.Deref(f.spec.BackoffLimit, defaultBackoffLimit))
	if perIndex := f.spec.BackoffLimitPerIndex; perIndex != nil {
		limit = int(ptr.Deref(f.spec.BackoffLimit, math.MaxInt32))
		if f.counted > int(*perIndex) || action == batchv1.PodFailurePolicyActionFailIndex {
			target := support.Target{Engine: support.Virtual}
			m.config.Record(recorder.Unplayed(target.Occurred(support.FailedIndex, s.owner.job.String())))
		}
	}
	if action == batchv1.PodFailurePolicyActionFailJob || f.counted > limit {
		return false
	}
	m.timeline.Cancel(f.replacement)
	delay := min(firstReplacementDelay<<min(f.inARow, 10), longestReplacementDelay)
	f.inARow++
	f.replacement = m.timeline.After(delay, timeline.Arrival, func() {
		f.replacement = nil
		for _, each := range s.owner.sets {
			m.sync(each)
		}
	})
	return true
}

// fail ends a workload as failed.
func (m *Manager) fail(w *owner) {
	if w.job != nil {
		m.finish(w, true)
	} else {
		m.end(w)
	}
}

// syncDeadline starts a workload's activeDeadlineSeconds when it becomes active. A suspension stops them, and they
// start again from zero.
func (m *Manager) syncDeadline(s *podSet) {
	w := s.owner
	if w.deadline == 0 || w.hasEnded || s.isActive() == (w.deadlineEvent != nil) {
		return
	}
	var at time.Time
	m.timeline.Cancel(w.deadlineEvent)
	w.deadlineEvent = nil
	if s.isActive() {
		at = m.timeline.Now().Add(w.deadline)
		w.deadlineEvent = m.timeline.After(w.deadline, timeline.Completion, func() { m.finish(w, true) })
	}
	m.config.Record(recorder.JobDeadline{UID: w.uid, At: at})
}
