package controllers

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/simulator/internal/queueing"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// noCompletions is the completions of a set that has no fixed number of them.
const noCompletions = -1

// podSet is a workload's pods that are alike. It implements queueing.PodSet.
type podSet struct {
	worklist.Order
	manager  *Manager
	owner    *owner
	name     string
	template *state.Template
	// annotations, if set, replace the template's, so that the jobs of a trace can share one.
	annotations              map[string]string
	parallelism, completions int
	// isOrdered is set if each pod is created only once those before it run.
	isSuspended, isOrdered bool
	// request is nil unless Kueue manages the set. With syncsCompletions, partial admission lowers its completions too.
	request          *queueing.Request
	syncsCompletions bool
	// isAdmittedPerPod is set if Kueue manages the set's one pod, and not its controller.
	isAdmittedPerPod bool

	pods                        []*ownedPod
	created, running, succeeded int
	// failures is nil unless the Job controller runs the set.
	failures *jobFailures
	backoff  backoff
	// blockedClass is set while the set lacks pods. It is their class, and blockedKey the set's wait queue.
	blockedClass *state.PodClass
	blockedKey   blockedKey
}

// newSet returns a set of one pod that never completes. meta has the labels that may put it into a queue.
func (m *Manager) newSet(w *owner, name string, template *state.Template, meta *metav1.ObjectMeta) *podSet {
	s := &podSet{
		Order:       worklist.Order{Serial: m.state.NextSerial()},
		manager:     m,
		owner:       w,
		name:        name,
		template:    template,
		parallelism: 1,
		completions: noCompletions,

		syncsCompletions: kueue.SyncsCompletions(meta),
	}
	if m.config.Queues.Manages(w.namespace, meta.Labels) {
		s.request = queueing.NewRequest(s, w.namespace.Name, meta)
	}
	return s
}

// Wanted returns how many pods the set should have, once it may have any.
func (s *podSet) Wanted() int { return s.wantedWith(s.size()) }

func (s *podSet) wantedWith(parallelism, completions int) int {
	switch {
	case completions != noCompletions:
		return max(min(parallelism, completions-s.succeeded), 0)
	case s.succeeded > 0 && s.owner.job != nil:
		// Without completions, a Job creates no more pods once one has succeeded.
		return len(s.pods)
	}
	return parallelism
}

// isActive reports whether the set's controller is at work. It is while Kueue holds back only the pods.
func (s *podSet) isActive() bool {
	return s.mayHavePods() || (s.isAdmittedPerPod && !s.owner.hasEnded)
}

// mayHavePods is false for a set that has ended, waits for Kueue or is suspended. Kueue resumes a suspended one.
func (s *podSet) mayHavePods() bool {
	if s.owner.hasEnded {
		return false
	}
	if s.request != nil {
		return s.assignment() != nil
	}
	return !s.isSuspended
}

// missingPods returns how many more pods the set should have now.
func (s *podSet) missingPods() int {
	w := s.owner
	switch missing := s.Wanted() - len(s.pods); {
	case !s.mayHavePods(), s.failures != nil && s.failures.replacement != nil:
		return 0
	case w.gang != nil && (s != w.sets[0] || w.gang.retry != nil):
		return 0
	case s.isOrdered && s.running < len(s.pods):
		return 0
	case s.isOrdered:
		return min(missing, 1)
	default:
		return missing
	}
}

// startSets submits those new sets that Kueue manages, and lists the others for createMissingPods.
func (m *Manager) startSets(sets []*podSet) {
	var requests []*queueing.Request
	for _, s := range sets {
		if s.request != nil {
			requests = append(requests, s.request)
		}
	}
	m.config.Queues.Submit(requests)
	for _, s := range sets {
		m.sync(s)
	}
}

// sync acts on a change of a set. It tells Kueue, queues the set for the pods that it lacks, and starts or stops its
// workload's deadline.
func (m *Manager) sync(s *podSet) {
	w := s.owner
	if s.request != nil {
		m.config.Queues.Update(s.request)
	}
	if s.blockedClass != nil {
		m.unblock(s)
		m.waitsChanged.Add(w)
	}
	if s.missingPods() > 0 {
		if w.gang != nil {
			m.updateMembers(w)
		}
		m.awaitPods(s, m.state.ClassOf(s.template, s.assignment()))
		m.waitsChanged.Add(w)
	}
	m.syncDeadline(s)
}

// deleteSurplusPods deletes the pods that a set has too many of: first the pending ones, and then the newest.
func (m *Manager) deleteSurplusPods(s *podSet) {
	keep := 0
	if s.mayHavePods() {
		keep = s.Wanted()
	}
	if len(s.pods) > keep {
		for _, p := range slices.SortedFunc(slices.Values(s.pods), compareWorth)[keep:] {
			m.state.DeletePod(p.Pod, state.Unwanted)
		}
	}
	m.sync(s)
}

// compareWorth puts the pods that are to be kept first: the running ones, and among equals the older.
func compareWorth(a, b *ownedPod) int {
	switch aRuns, bRuns := a.Node != nil, b.Node != nil; {
	case aRuns && !bRuns:
		return -1
	case bRuns && !aRuns:
		return 1
	}
	return a.Compare(b.Order)
}

// dropSet deletes a set's pods, and gives up its place or its quota in a queue.
func (m *Manager) dropSet(s *podSet) {
	s.parallelism, s.completions = 0, 0
	if s.request != nil {
		m.config.Queues.Withdraw(s.request)
	}
	m.deleteSurplusPods(s)
}
