package podruntime

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/workload"
)

// timer keeps when the run time of each of a job's pods has started.
type timer struct {
	// started holds when each running pod was first seen to run.
	started map[types.UID]time.Time
	// whole is since when all the pods of its gang have run. It is zero while some do not.
	whole time.Time
}

// observe takes all of the job's pods. A gang that has lost one starts its run time again.
func (t *timer) observe(members []*corev1.Pod, now time.Time) {
	started, up, size := map[types.UID]time.Time{}, sets.New[types.UID](), 1
	for _, pod := range members {
		size = max(size, workload.GangSize(pod))
		switch pod.Status.Phase {
		case corev1.PodRunning:
			started[pod.UID] = cmp.Or(t.started[pod.UID], now)
			up.Insert(pod.UID)
		case corev1.PodSucceeded:
			up.Insert(pod.UID)
		}
	}
	if size > 1 && !up.IsSuperset(sets.KeySet(t.started)) {
		t.whole = time.Time{}
	}
	if len(up) >= size {
		t.whole = cmp.Or(t.whole, now)
	}
	t.started = started
}

func (t *timer) startOf(pod *corev1.Pod) (_ time.Time, hasStarted bool) {
	start, runs := t.started[pod.UID]
	if t.whole.After(start) {
		start = t.whole
	}
	return start, runs && !t.whole.IsZero()
}
