// Package queueing simulates Kueue's controller in the virtual engine. It keeps the workloads that wait and the
// quota that admitted ones hold, and asks package kueue, which has the rules, when an answer may have changed.
package queueing

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/worklist"
)

// Config is what a Manager needs.
type Config struct {
	State *state.State
	Clock clock.PassiveClock
	// Enabled is set if the scenario has any of Kueue's objects. Without them, its labels mean nothing.
	Enabled bool
	// Exhaustive offers Kueue every waiting workload in each pass. Tests hold the shortcuts to its answers.
	// In a cohort it does so only after the usual pass, which must have left none that fits. A refusal takes one of
	// Kueue's cycles, so the number of refusals decides which of two queues reaches contested quota first.
	Exhaustive bool
}

// Manager is Kueue within one cluster.
type Manager struct {
	config Config
	state  *state.State
	// podGroups holds the waiting workloads that more pod sets may join, by the name of their pod group.
	podGroups map[types.NamespacedName]*queuedWorkload

	// The rest is for the present policy.
	admission  *kueue.Admission
	partitions map[*state.Partition]*partition
	// toRetry holds the partitions in which a workload may now fit.
	toRetry worklist.Set[*partition]
}

// partition is the queues of one state.Partition.
type partition struct {
	waiting worklist.Queues[waitKey, *queuedWorkload]
	usage   queues.Usage
	// hasCohort is set if some of its queues share quota.
	hasCohort bool
}

// NewManager returns a Manager that follows the state's policy. After a change of that, the owner of each Request
// must call Restore.
func NewManager(config Config) *Manager {
	m := &Manager{config: config, state: config.State, podGroups: map[types.NamespacedName]*queuedWorkload{}}
	m.state.Events.PolicyChanged.Subscribe(func(policy *state.Policy) {
		m.admission = kueue.NewAdmission(policy.Kueue, policy.Limits.Queues, policy.Namespaces, dra.Objects{})
		m.partitions = map[*state.Partition]*partition{}
		m.toRetry.Take()
	})
	return m
}

func (m *Manager) partitionOf(key *state.Partition) *partition {
	p := m.partitions[key]
	if p == nil {
		p = &partition{waiting: worklist.Queues[waitKey, *queuedWorkload]{}, usage: queues.Usage{}}
		p.hasCohort = slices.ContainsFunc(key.Limits.Queues.All(),
			func(q *queues.Queue) bool { return q.Parent != nil })
		m.partitions[key] = p
	}
	return p
}

// LocalQueueOf returns the LocalQueue that an object with some labels is submitted to, or "" if it is in none.
func (m *Manager) LocalQueueOf(ns *state.Namespace, objectLabels map[string]string) string {
	if !m.config.Enabled {
		return ""
	}
	return m.admission.LocalQueueOf(ns.Name, objectLabels)
}

// PodSet is the pods that a Request is for, as their controller keeps them.
type PodSet interface {
	// Wanted returns how many pods the set needs at present.
	Wanted() int
	// OnQueued is called when the set starts to wait, or waits under new terms.
	OnQueued()
	// OnAdmitted is called when the set may create its pods.
	OnAdmitted()
}

// Request is one pod set's claim to quota.
type Request struct {
	set      PodSet
	template *state.Template
	meta     *metav1.ObjectMeta
	// workload is set while the request waits.
	workload *queuedWorkload
	// assignment is set once it is admitted, and podsHeld is then the number of pods that it holds quota for.
	assignment *kueue.Outcome
	podsHeld   int
}

// NewRequest returns the request for a pod set, or nil if Kueue does not manage an object with that metadata.
func (m *Manager) NewRequest(set PodSet, template *state.Template, meta *metav1.ObjectMeta) *Request {
	if m.LocalQueueOf(template.Namespace, meta.Labels) == "" {
		return nil
	}
	return &Request{set: set, template: template, meta: &metav1.ObjectMeta{
		Namespace:         template.Namespace.Name,
		Labels:            meta.Labels,
		Annotations:       meta.Annotations,
		CreationTimestamp: metav1.NewTime(m.config.Clock.Now()),
	}}
}

// IsWaiting reports whether the request has been submitted, and is neither admitted nor withdrawn.
func (r *Request) IsWaiting() bool { return r.workload != nil }

// Assignment returns the request's queue and flavors, or nil if it is not admitted.
func (r *Request) Assignment() *kueue.Outcome { return r.assignment }

// podGroup names the group of pod sets that the request is admitted with. Its Name is empty if there is none.
func (r *Request) podGroup() types.NamespacedName {
	return types.NamespacedName{Namespace: r.meta.Namespace, Name: r.meta.Labels[kueue.PodGroupLabel]}
}

// Submit queues new requests. Those of one pod group become one workload, or join the one that waits already.
func (m *Manager) Submit(requests []*Request) {
	var changed worklist.Set[*queuedWorkload]
	for _, r := range requests {
		group := r.podGroup()
		w := m.podGroups[group]
		if w == nil {
			w = &queuedWorkload{Order: worklist.Order{Serial: m.state.NextSerial()}, namespace: r.template.Namespace}
		}
		if group.Name != "" {
			m.podGroups[group] = w
		}
		r.workload = w
		w.requests = append(w.requests, r)
		changed.Add(w)
	}
	for _, w := range changed.Take() {
		m.dequeue(w)
		m.enqueue(w)
	}
}

// Withdraw takes a waiting request out of its workload. It does nothing for any other request.
func (m *Manager) Withdraw(r *Request) {
	w := r.workload
	if w == nil {
		return
	}
	m.dequeue(w)
	r.workload = nil
	w.requests = slices.DeleteFunc(w.requests, func(each *Request) bool { return each == r })
	if len(w.requests) > 0 {
		m.enqueue(w)
	} else {
		delete(m.podGroups, r.podGroup())
	}
	// Under StrictFIFO, it may have held others back.
	m.retryLater(m.partitionOf(w.namespace.Partition))
}

// Resize makes an admitted request hold quota for as many pods as its set now wants.
func (m *Manager) Resize(r *Request) {
	wanted := r.set.Wanted()
	if r.assignment == nil || r.podsHeld == wanted {
		return
	}
	p := m.partitionOf(r.template.Namespace.Partition)
	r.assignment.Charge(p.usage, m.state.Policy.Limits.Queues, wanted-r.podsHeld)
	r.podsHeld = wanted
	m.retryLater(p)
}

// Restore carries a request over to a new policy: one that waits is queued again, and one that is admitted is
// charged again.
func (m *Manager) Restore(r *Request) {
	r.podsHeld = 0
	if r.workload != nil {
		m.enqueue(r.workload)
	}
	m.Resize(r)
}

// WhyWaiting returns Kueue's last answer for a waiting request. If it has had none, that is the answer for the head
// of its wait queue, which stands for it.
func (m *Manager) WhyWaiting(r *Request) string {
	w := r.workload
	return cmp.Or(w.why, m.partitionOf(w.namespace.Partition).waiting[w.key][0].why)
}
