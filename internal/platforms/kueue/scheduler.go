package kueue

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/quotamark/quotamark/internal/queues"
)

// Scheduler simulates Kueue's scheduler and its workload controller, without topology or admission checks. It keeps the
// workloads that wait and those that hold quota. plan and both engines use it.
//
// It reads no clock, and a preempted workload frees its quota at once. It holds for one Admission: after a change of
// the queues, add the workloads to a new Scheduler. It is not safe for concurrent use.
type Scheduler struct {
	admission *Admission
	options   SchedulerOptions
	config    *Configuration
	usage     queues.Usage
	nodes     map[*queues.Queue]*node
	// dirty holds the trees whose isDirty is set.
	dirty []*tree

	// timers holds the workloads that have a deadline, the earliest first.
	timers *btree.BTreeG[*Workload]
	// notReady counts the admitted workloads whose pods are not all ready.
	notReady int
	// blocked is the tree whose next admission waits for those, under blockAdmission.
	blocked *tree

	// round collects the changes of the present call of Schedule.
	round round
}

// SchedulerOptions are optional.
type SchedulerOptions struct {
	// Seed picks one of the outcomes where Kueue breaks a tie at random. With 0, the newest workload is preempted
	// first.
	Seed uint64
	// AssumeReady takes the pods of an admitted workload to be ready at once, for a caller that looks at one moment.
	AssumeReady bool
}

// NewScheduler returns a Scheduler that has no workloads.
func NewScheduler(a *Admission, options SchedulerOptions) *Scheduler {
	s := &Scheduler{
		admission: a,
		options:   options,
		config:    a.objects.Configuration,
		usage:     queues.NewUsage(),
		nodes:     map[*queues.Queue]*node{},
		timers:    btree.NewG(16, hasEarlierDeadline),
	}
	s.buildNodes()
	return s
}

// Add adds a workload that has been prepared. One that is admitted already is charged, even past the limits.
func (s *Scheduler) Add(w *Workload) {
	w.node, w.bucket, w.progress = nil, nil, nil
	if w.Queue != nil {
		s.hold(w)
		return
	}
	q, err := s.admission.QueueOf(w)
	if err == nil {
		err = s.admission.checkAccepts(w, q)
	}
	w.err = cmp.Or(w.err, err)
	if w.err != nil || w.deactivation != "" {
		return
	}
	w.moveTo(s.nodes[q])
	if w.requeueAt.IsZero() {
		s.arrive(w)
	}
	s.setTimer(w)
}

func (s *Scheduler) arrive(w *Workload) {
	w.node.tree.arrivals = append(w.node.tree.arrivals, w)
	s.markDirty(w.node.tree)
}

// Remove takes out a workload that has ended or is withdrawn, and frees its quota.
func (s *Scheduler) Remove(w *Workload) {
	s.timers.Delete(w)
	if w.Queue != nil {
		s.release(w)
	} else if n := w.node; n != nil {
		n.dequeue(w)
		n.tree.arrivals = slices.DeleteFunc(n.tree.arrivals, func(each *Workload) bool { return each == w })
		if n.pending.preemptor == w {
			n.pending.preemptor = nil
		}
		// As the head of its queue, it may have held others back.
		s.markDirty(n.tree)
	}
	w.node = nil
}

// Reclaim notes that a member of an admitted workload needs so many pods fewer, and frees their quota.
func (s *Scheduler) Reclaim(o Outcome, pods int) {
	o.PodSets[o.podSet].Count -= pods
	held := o.heldCharges()
	if n := o.node; n != nil {
		s.charge(n, o.charges, -1)
		s.charge(n, held, 1)
		s.markQuotaFreed(n.tree)
	}
	o.charges = held
}

// hold charges an admitted workload to its queue. That is looked up by name, since the queues may have been rebuilt.
func (s *Scheduler) hold(w *Workload) {
	w.moveTo(s.nodes[s.admission.set.Get(queues.Name{Kind: queues.ClusterQueue, Name: w.Queue.Object.Name})])
	if n := w.node; n != nil {
		s.charge(n, w.charges, 1)
		if n.tree.hasPreemption {
			n.admitted = insertSorted(n.admitted, w, s.compareVictims)
		}
	}
	if !w.isReady {
		s.notReady++
	}
	s.setTimer(w)
}

// release undoes hold, and ends the workload's admission.
func (s *Scheduler) release(w *Workload) {
	if n := w.node; n != nil {
		s.charge(n, w.charges, -1)
		if n.tree.hasPreemption {
			n.admitted = deleteSorted(n.admitted, w, s.compareVictims)
		}
		s.markQuotaFreed(n.tree)
	}
	if !w.isReady {
		s.countReady()
	}
	w.Queue, w.charges = nil, nil
}

func (s *Scheduler) markQuotaFreed(t *tree) {
	t.hasFreedQuota = true
	if t.buckets > 0 {
		s.markDirty(t)
	}
}

func (s *Scheduler) markDirty(t *tree) {
	if !t.isDirty {
		t.isDirty = true
		s.dirty = append(s.dirty, t)
	}
}

// HasWork reports whether Schedule might change anything before NextDeadline.
func (s *Scheduler) HasWork() bool { return len(s.dirty) > 0 }

// Changes is the result of Schedule. Apply the evictions first, since an evicted workload may have been admitted again.
type Changes struct {
	Evicted  []Eviction
	Admitted []*Workload
}

// Eviction is a workload that has lost its quota. Unless it is deactivated, it waits in its queue again.
type Eviction struct {
	*Workload
	// Reason is Kueue's own name for the cause, and Message explains it.
	Reason, Message string
}

// round is the state of one call of Schedule.
type round struct {
	Changes
	now time.Time
	// preemptions counts, for each workload, the cycles in which it has preempted at that time.
	preemptions map[*Workload]int
}

// Schedule acts on the deadlines that have passed, and then runs scheduling cycles until nothing changes.
func (s *Scheduler) Schedule(now time.Time) Changes {
	next := round{now: now}
	// In virtual time, an admission that blockAdmission has held back goes on in another call at the same instant.
	if now.Equal(s.round.now) {
		next.preemptions = s.round.preemptions
	}
	s.round = next
	s.expireTimers()
	for i := 0; i < len(s.dirty); i++ {
		s.scheduleTree(s.dirty[i])
		s.dirty[i].isDirty = false
	}
	s.dirty = s.dirty[:0]
	return s.round.Changes
}

// scheduleTree runs a tree's cycles. Kueue retries inadmissible workloads a second after quota is freed, so the heads
// that it tries all the time come first: those of StrictFIFO queues, a preemptor, and its victims.
func (s *Scheduler) scheduleTree(t *tree) {
	s.runCycles(t)
	for _, w := range t.arrivals {
		w.node.enqueue(w)
	}
	t.arrivals = nil
	for isFirst := true; isFirst || t.hasFreedQuota; isFirst = false {
		if t.hasFreedQuota {
			t.hasFreedQuota = false
			for _, n := range t.clusterQueues {
				n.retryInadmissible()
			}
		}
		s.runCycles(t)
	}
}

// admit gives a pending workload the quota of an assignment.
func (s *Scheduler) admit(a *assignment) {
	w, n := a.workload, a.node
	n.dequeue(w)
	if n.pending.preemptor == w {
		n.pending.preemptor = nil
	}
	a.applyToPodSets()
	w.Queue, w.charges, w.progress = n.Queue, a.charges, nil
	w.admitted = s.round.now
	w.startAdmission(s.round.now, s.options.AssumeReady)
	s.hold(w)
	s.round.Admitted = append(s.round.Admitted, w)
}

// evict ends a workload's admission. The caller decides whether it is queued again.
func (s *Scheduler) evict(w *Workload, reason, message string) {
	s.timers.Delete(w)
	s.release(w)
	w.execTime += s.round.now.Sub(w.admitted)
	// One that was admitted in this very round has never started.
	if i := slices.Index(s.round.Admitted, w); i >= 0 {
		s.round.Admitted = slices.Delete(s.round.Admitted, i, i+1)
		return
	}
	s.round.Evicted = append(s.round.Evicted, Eviction{w, reason, message})
}
