package virtual

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// owner is a workload, as its controller keeps it.
type owner struct {
	serial    uint64
	uid       types.UID
	key       objectKey
	namespace *namespace
	sets      []*podSet
	// references is nil for a pod that has no controller.
	references []metav1.OwnerReference
	// written is the object as it was last applied.
	written []byte

	// job is nil unless it ends.
	job *recorder.JobChanged
	// up counts its pods that run or have succeeded, and gang how many must for their run time to start.
	up, gang int
	// deadline is how long it may be active, and expiry the event at the end of that.
	deadline time.Duration
	expiry   *event
	// evictions counts the pods that it has lost, and backoffLimit how many Kubernetes would let a Job lose.
	evictions, backoffLimit int
	// finished counts its pods that have succeeded and still exist. With keepsPods unset, none does.
	finished  int
	keepsPods bool
	isOver    bool
	// waited is set if the recorder has it as waiting.
	waited bool
	// refusal is why admission has not let a pod with no controller exist.
	refusal string

	// schedule is set for a CronJob, and madeBy for its Jobs.
	schedule *schedule
	madeBy   *owner
}

// podSet is an owner's pods that are alike.
type podSet struct {
	turn
	owner    *owner
	name     string
	template *template
	// annotations, if set, stand in place of the template's.
	annotations map[string]string
	// completions is -1 for a set that has none.
	parallelism, completions int
	suspended                bool

	pods            []*pod
	made, succeeded int
	// shortOf is the class of the pods that it lacks, if it lacks any.
	shortOf *class
	line    quotaLine

	// submission is nil unless Kueue manages it. queued has the labels by which it does.
	submission *submission
	queued     *metav1.ObjectMeta
	// admitted is set once Kueue has admitted it, and holds says for how many pods it has quota.
	admitted *kueue.Outcome
	holds    int
}

// workloads is the owners and their pods.
type workloads struct {
	// owners holds those that a step has applied, and those that have not ended.
	owners map[objectKey]*owner
	pods   map[types.UID]*pod
	// daemonSets is in the order in which they came.
	daemonSets []*daemonSet
	// toFill holds the families in which a set may now get the pods that it lacks.
	toFill worklist[*family]

	// anyPodChanged is set from a change of a pod until the end of that instant.
	anyPodChanged bool

	// These hold what the recorder has yet to be told of.
	created      []*pod
	waitsChanged worklist[*owner]
	usedChanged  worklist[*account]
}

func newWorkloads() workloads {
	return workloads{owners: map[objectKey]*owner{}, pods: map[types.UID]*pod{}}
}

func (c *Cluster) allOwners() []*owner {
	return slices.SortedFunc(maps.Values(c.owners), func(a, b *owner) int { return cmp.Compare(a.serial, b.serial) })
}

// newOwner takes the kind that its pods name as their controller's, if they have one.
func (c *Cluster) newOwner(key objectKey, controller string) *owner {
	w := &owner{serial: c.next(), key: key, namespace: c.namespaces[key.namespace], gang: 1}
	w.backoffLimit = defaultBackoffLimit
	w.uid, c.owners[key] = uidOf(w.serial), w
	if controller != "" {
		w.references = []metav1.OwnerReference{{Kind: controller, Name: key.name, UID: w.uid, Controller: new(true)}}
	}
	return w
}

const defaultBackoffLimit = 6

// isCustom reports whether it is of a custom kind.
func (w *owner) isCustom() bool { return strings.Contains(w.key.group, ".") }

// submit makes an owner a job.
func (c *Cluster) submit(w *owner, job recorder.JobChanged) {
	job.UID, job.Kind, job.Namespace, job.Name = w.uid, w.key.kind, w.key.namespace, w.key.name
	w.job = &job
	c.record(job)
}

// wanted is how many pods it should have, once it may have any.
func (s *podSet) wanted() int {
	switch {
	case s.completions >= 0:
		return max(min(s.parallelism, s.completions-s.succeeded), 0)
	case s.succeeded > 0 && s.owner.job != nil:
		// Without completions, a Job makes no more pods once one has succeeded.
		return len(s.pods)
	}
	return s.parallelism
}

func (s *podSet) isHeld() bool {
	return s.owner.isOver || (s.admitted == nil && (s.suspended || s.submission != nil))
}

func (s *podSet) missing() int {
	if s.isHeld() {
		return 0
	}
	return s.wanted() - len(s.pods)
}

// reconcile files a set as short of pods or not, and brings the quota that it holds in its queue into line.
func (c *Cluster) reconcile(s *podSet) {
	w, f := s.owner, s.owner.namespace.family
	c.holdQuota(s)
	if s.shortOf != nil {
		f.short.remove(s.line, s)
		c.waitsChanged.add(w)
	}
	if s.shortOf = nil; s.missing() > 0 {
		s.shortOf = c.classOf(s.template, s.admitted)
		s.line = quotaLine{class: s.shortOf}
		f.short.add(s.line, s)
		c.waitsChanged.add(w)
		c.fill(f)
	}
	if w.deadline > 0 && w.expiry == nil && !s.isHeld() {
		w.expiry = c.after(w.deadline, ending, func() { c.endJob(w, true) })
		c.record(recorder.JobDeadline{UID: w.uid, At: c.Now().Add(w.deadline)})
	}
}

func (c *Cluster) fill(f *family) {
	if len(f.short) > 0 {
		c.toFill.add(f)
		c.unsettled = true
	}
}

// refile puts a set into its namespace's new family.
func (c *Cluster) refile(s *podSet) {
	s.shortOf, s.holds = nil, 0
	if s.submission != nil && s.admitted == nil {
		c.enqueue(s.submission)
	}
	c.reconcile(s)
}

// createPods gives the sets their pods as far as the quotas allow, the oldest set first.
func (c *Cluster) createPods() {
	for _, f := range c.toFill.take() {
		f.short.serve(slices.Collect(maps.Keys(f.short)), func(s *podSet) bool {
			for s.missing() > 0 {
				if c.isFull() {
					return false
				}
				if !c.mayCreate(s.shortOf) {
					return f.lineUp(s, c.shortagesOf(s.shortOf))
				}
				c.enqueuePod(c.newPod(s, s.shortOf))
				c.waitsChanged.add(s.owner)
			}
			f.short.remove(s.line, s)
			s.shortOf = nil
			return true
		})
	}
}

// isFull reports whether the cluster has as many pods as fit in memory. If so, it fails the run.
func (c *Cluster) isFull() bool {
	if len(c.pods) >= c.maxPods {
		const format = "the cluster needs more than %d pods at once, which is the virtual engine's limit"
		c.failure = fmt.Errorf(format, c.maxPods)
	}
	return c.failure != nil
}

// lineUp moves a set behind the others that lack the same, and reports whether it has left its line.
func (f *family) lineUp(s *podSet, shortages []quotaLine) bool {
	if len(shortages) == 0 || slices.Contains(shortages, s.line) {
		return false
	}
	f.short.remove(s.line, s)
	s.line = slices.MinFunc(shortages, func(a, b quotaLine) int { return variety(a.key) - variety(b.key) })
	f.short.add(s.line, s)
	return true
}

// shrink removes the pods that a set has too many of: those that are pending, and then the newest.
func (c *Cluster) shrink(s *podSet) {
	keep := s.wanted()
	if s.isHeld() {
		keep = 0
	}
	if len(s.pods) > keep {
		byWorth := slices.SortedFunc(slices.Values(s.pods), func(a, b *pod) int {
			return cmp.Or(strings.Compare(string(b.Status.Phase), string(a.Status.Phase)), a.compare(b.turn))
		})
		for _, p := range byWorth[keep:] {
			c.removePod(p)
		}
	}
	c.reconcile(s)
}

func (c *Cluster) dropSet(s *podSet) {
	s.parallelism, s.completions = 0, 0
	c.withdraw(s)
	c.shrink(s)
}

func (c *Cluster) endJob(w *owner, hasFailed bool) {
	w.job.Finished, w.job.Failed = true, hasFailed
	c.retire(w)
	// A step may yet apply or delete one that a step has made.
	if w.written == nil {
		delete(c.owners, w.key)
	}
}

func (c *Cluster) deleteOwner(w *owner) {
	delete(c.owners, w.key)
	if w.schedule != nil {
		c.stopSchedule(w)
	}
	if w.key.kind == daemonSetKind.Name {
		c.deleteDaemonSet(w)
	}
	w.namespace.finished -= w.finished
	c.chargeFinished(w.namespace, -w.finished)
	c.fill(w.namespace.family)
	if w.refusal = ""; w.job != nil {
		w.job.Gone = true
	}
	c.retire(w)
}

func (c *Cluster) retire(w *owner) {
	w.isOver = true
	c.cancel(&w.expiry)
	for _, s := range w.sets {
		c.dropSet(s)
	}
	c.waitsChanged.add(w)
	if c.unsettled = true; w.job != nil {
		c.record(*w.job)
	}
	if w.madeBy != nil {
		c.scheduledJobEnded(w)
	}
}
