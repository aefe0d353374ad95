package podruntime

import (
	"cmp"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/workload"
)

// timer tracks when the run time of each of a job's pods began.
type timer struct {
	// started holds when each running pod was first seen to run.
	started map[types.UID]time.Time
	// completeSince is the time since which all pods of the gang have been running or have succeeded. It is zero while
	// some are missing.
	completeSince time.Time
	// savedWork is how much of the run time the job's checkpoints have saved. sample is one of its pods.
	savedWork time.Duration
	sample    *corev1.Pod
}

// observe updates the timer from all of the job's current pods. A gang that has lost a pod restarts its run time
// from its last checkpoint.
func (t *timer) observe(members []*corev1.Pod, now time.Time) {
	started := map[types.UID]time.Time{}
	up := sets.New[types.UID]()
	size := 1
	for _, pod := range members {
		t.sample = pod
		size = max(size, workload.GangSize(pod))
		switch pod.Status.Phase {
		case corev1.PodRunning:
			started[pod.UID] = cmp.Or(t.started[pod.UID], now)
			up.Insert(pod.UID)
		case corev1.PodSucceeded:
			up.Insert(pod.UID)
		}
	}
	if !up.IsSuperset(sets.KeySet(t.started)) && !t.completeSince.IsZero() {
		t.savedWork += workload.SavedWork(t.sample, now.Sub(t.completeSince))
		if size > 1 || len(up) == 0 {
			t.completeSince = time.Time{}
		}
	}
	if len(up) >= size {
		t.completeSince = cmp.Or(t.completeSince, now)
	}
	t.started = started
}

// startOf returns when a pod's run time began: when the pod started or its gang became complete, whichever is later.
// hasStarted is false if the pod is not running or its gang is incomplete.
func (t *timer) startOf(pod *corev1.Pod) (_ time.Time, hasStarted bool) {
	start, runs := t.started[pod.UID]
	if t.completeSince.After(start) {
		start = t.completeSince
	}
	return start, runs && !t.completeSince.IsZero()
}

// endOf returns when a pod ends, and in which phase. The time is zero if the pod does not run or has no end yet.
func (t *timer) endOf(pod *corev1.Pod, defaultRunTime *metav1.Duration) (end time.Time, phase corev1.PodPhase) {
	runTime, ends, _ := workload.RunTime(pod, defaultRunTime) // the event handler has reported any error
	if start, hasStarted := t.startOf(pod); ends && hasStarted {
		end, phase = start.Add(runTime-t.savedWork), corev1.PodSucceeded
	}
	if start, runs := t.started[pod.UID]; runs && pod.Spec.ActiveDeadlineSeconds != nil {
		deadline := start.Add(time.Duration(min(*pod.Spec.ActiveDeadlineSeconds, math.MaxInt32)) * time.Second)
		if end.IsZero() || deadline.Before(end) {
			return deadline, corev1.PodFailed
		}
	}
	return end, phase
}
