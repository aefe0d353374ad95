// Package queueing connects an engine's workloads to Kueue's scheduler, as Kueue's job integrations do. Package kueue
// has the rules.
package queueing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

// Manager is Kueue within one cluster. It is not safe for concurrent use.
type Manager struct {
	clock clock.PassiveClock
	seed  uint64
	// serial numbers the workloads.
	serial    uint64
	workloads map[*kueue.Workload]*queuedWorkload
	// podGroups holds the waiting workloads that more pod sets may join, by the name of their pod group.
	podGroups map[types.NamespacedName]*queuedWorkload

	admission *kueue.Admission
	scheduler *kueue.Scheduler
}

// queuedWorkload is the requests that Kueue admits together.
type queuedWorkload struct {
	kueue.Workload
	requests []*Request
	// notReady counts the requests whose pods are not all ready, while it is admitted.
	notReady int
}

// NewManager returns a Manager, which needs SetAdmission before any other call. seed is as in kueue.SchedulerOptions.
func NewManager(clock clock.PassiveClock, seed uint64) *Manager {
	return &Manager{
		clock:     clock,
		seed:      seed,
		workloads: map[*kueue.Workload]*queuedWorkload{},
		podGroups: map[types.NamespacedName]*queuedWorkload{},
	}
}

// SetAdmission follows a change of the queues or of the defaults for pods. It moves every workload to a new scheduler.
func (m *Manager) SetAdmission(admission *kueue.Admission) {
	m.admission = admission
	m.scheduler = kueue.NewScheduler(admission, kueue.SchedulerOptions{Seed: m.seed})
	bySerial := func(a, b *queuedWorkload) int { return cmp.Compare(a.Serial, b.Serial) }
	for _, w := range slices.SortedFunc(maps.Values(m.workloads), bySerial) {
		m.add(w)
	}
}

// add gives a workload to the scheduler. One that waits is first judged anew.
func (m *Manager) add(w *queuedWorkload) {
	if w.Queue == nil {
		members := make([]kueue.Member, len(w.requests))
		for i, r := range w.requests {
			r.pods = r.set.Requested()
			members[i] = kueue.Member{Meta: r.meta, Template: r.set.Template(), Count: r.pods}
			r.set.OnQueued()
		}
		for i, outcome := range m.admission.Prepare(&w.Workload, members) {
			w.requests[i].outcome = outcome
		}
	}
	m.scheduler.Add(&w.Workload)
}

// HasWork reports whether Admit might admit or evict a workload.
func (m *Manager) HasWork() bool { return m.scheduler.HasWork() }

// Admit runs Kueue's scheduler, and tells the pod sets that it has evicted or admitted.
func (m *Manager) Admit() {
	changes := m.scheduler.Schedule(m.clock.Now())
	for _, eviction := range changes.Evicted {
		// A pod set may withdraw itself or others when it is told.
		if w := m.workloads[eviction.Workload]; w != nil {
			requests := slices.Clone(w.requests)
			for _, r := range requests {
				r.isAdmitted = false
			}
			for _, r := range requests {
				if r.workload == w {
					r.set.OnEvicted(eviction)
				}
			}
		}
	}
	for _, admitted := range changes.Admitted {
		if w := m.workloads[admitted]; w != nil {
			m.start(w)
		}
	}
}

func (m *Manager) start(w *queuedWorkload) {
	if group := kueue.PodGroupOf(w.requests[0].meta); m.podGroups[group] == w {
		delete(m.podGroups, group)
	}
	w.notReady = len(w.requests)
	for _, r := range w.requests {
		r.isAdmitted, r.isReady = true, false
	}
	for _, r := range w.requests {
		r.set.OnAdmitted()
	}
}

// NextDeadline returns when Admit must be called even if nothing changes. It is zero if there is no such time.
func (m *Manager) NextDeadline() time.Time { return m.scheduler.NextDeadline() }
