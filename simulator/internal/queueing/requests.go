package queueing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/worklist"
)

// PodSet is the pods that a Request is for, as their controller keeps them.
type PodSet interface {
	// Template returns its pods as Kueue judges them.
	Template() *corev1.PodTemplateSpec
	// Requested returns how many pods the set needs quota for at present.
	Requested() int
	// IsReady reports whether as many of its pods run or have succeeded as it starts with.
	IsReady() bool
	// OnQueued is called when the set starts to wait, or waits under new terms.
	OnQueued()
	// OnAdmitted is called when the set may create its pods, and OnEvicted when it must delete them.
	OnAdmitted()
	OnEvicted(kueue.Eviction)
}

// Request is one pod set's claim to quota.
type Request struct {
	set  PodSet
	meta *metav1.ObjectMeta
	// workload is set from the request's submission until its withdrawal.
	workload *queuedWorkload
	outcome  kueue.Outcome
	// pods is the number that the scheduler knows it to need.
	pods                int
	isAdmitted, isReady bool
}

// NewRequest returns the request for a pod set of an object that Kueue manages.
func NewRequest(set PodSet, namespace string, meta *metav1.ObjectMeta) *Request {
	return &Request{set: set, meta: &metav1.ObjectMeta{
		Namespace: namespace, Labels: meta.Labels, Annotations: meta.Annotations,
	}}
}

// IsWaiting reports whether the request has been submitted, and is neither admitted nor withdrawn.
func (r *Request) IsWaiting() bool { return r.workload != nil && !r.isAdmitted }

// Assignment returns the request's queue and flavors, or nil if it is not admitted.
func (r *Request) Assignment() *kueue.Outcome {
	if !r.isAdmitted {
		return nil
	}
	return &r.outcome
}

// Submit queues requests that are new or have been withdrawn. Those of one pod group become one workload, or join the
// one that waits already.
func (m *Manager) Submit(requests []*Request) {
	var changed worklist.Set[*queuedWorkload]
	now := m.clock.Now()
	for _, r := range requests {
		r.meta.CreationTimestamp.Time = now
		group := kueue.PodGroupOf(r.meta)
		w := m.podGroups[group]
		if w == nil {
			m.serial++
			w = &queuedWorkload{Workload: kueue.Workload{Serial: m.serial}}
			m.workloads[&w.Workload] = w
		}
		if group.Name != "" {
			m.podGroups[group] = w
		}
		r.workload = w
		w.requests = append(w.requests, r)
		changed.Add(w)
	}
	for _, w := range changed.Take() {
		m.scheduler.Remove(&w.Workload)
		m.add(w)
	}
}

// Withdraw takes a request out of its workload, and frees its quota. It ignores one that is not submitted.
func (m *Manager) Withdraw(r *Request) {
	w := r.workload
	if w == nil {
		return
	}
	w.requests = slices.DeleteFunc(w.requests, func(each *Request) bool { return each == r })
	switch {
	case len(w.requests) == 0:
		m.scheduler.Remove(&w.Workload)
		delete(m.workloads, &w.Workload)
		if group := kueue.PodGroupOf(r.meta); m.podGroups[group] == w {
			delete(m.podGroups, group)
		}
	case w.Queue != nil:
		m.update(r, 0, true)
	default:
		m.scheduler.Remove(&w.Workload)
		m.add(w)
	}
	r.workload, r.isAdmitted = nil, false
}

// Update tells Kueue how many pods an admitted request still needs, and whether they are ready.
func (m *Manager) Update(r *Request) {
	if r.isAdmitted {
		m.update(r, r.set.Requested(), r.set.IsReady())
	}
}

func (m *Manager) update(r *Request, pods int, isReady bool) {
	w := r.workload
	if pods < r.pods {
		m.scheduler.Reclaim(r.outcome, r.pods-pods)
		r.pods = pods
	}
	if !r.isAdmitted || isReady == r.isReady {
		return
	}
	r.isReady = isReady
	if isReady {
		w.notReady--
	} else {
		w.notReady++
	}
	m.scheduler.SetReady(&w.Workload, w.notReady == 0, m.clock.Now())
}

// WhyWaiting explains why Kueue does not admit a waiting request now.
func (m *Manager) WhyWaiting(r *Request) string { return m.scheduler.WhyWaiting(&r.workload.Workload) }
