package virtual

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// submission is pod sets that Kueue admits together.
type submission struct {
	turn
	namespace *namespace
	sets      []*podSet

	// The rest holds for one version of the policy.
	version int
	// own is the line that it starts in.
	line, own queueLine
	workload  *kueue.Workload
	outcomes  []kueue.Outcome
	// invalid is set if it cannot be put to Kueue's admission, and why is the last answer.
	invalid bool
	why     string
}

// queueLine is equal for submissions that ask for the same or, once they have been refused, for those that
// lack the same.
type queueLine struct {
	asked string
	kueue.MissingQuota
}

// queueing is what the engine keeps for Kueue's admission.
type queueing struct {
	// playsKueue is set if the scenario has any of Kueue's objects. Without them, its labels mean nothing.
	playsKueue bool
	// podGroups holds the submissions that more members may join.
	podGroups map[types.NamespacedName]*submission
	// toAdmit holds the families in which a submission may now fit.
	toAdmit worklist[*family]
}

func newQueueing(s *scenario.Scenario) queueing {
	isKueues := func(o *manifest.Object) bool { return o.Group == kueue.ClusterQueueKind.Group }
	return queueing{
		playsKueue: slices.ContainsFunc(s.AllObjects(), isKueues),
		podGroups:  map[types.NamespacedName]*submission{},
	}
}

func (c *Cluster) localQueueOf(ns *namespace, own map[string]string) string {
	if !c.playsKueue {
		return ""
	}
	return c.kueue.LocalQueueOf(ns.Name, own)
}

func groupKeyOf(s *podSet) types.NamespacedName {
	return types.NamespacedName{Namespace: s.queued.Namespace, Name: s.queued.Labels[kueue.PodGroupLabel]}
}

func (c *Cluster) submitToQueues(added []*podSet) {
	var changed worklist[*submission]
	for _, s := range added {
		if s.queued == nil {
			continue
		}
		group := groupKeyOf(s)
		if s.submission = c.podGroups[group]; s.submission == nil {
			s.submission = &submission{turn: turn{serial: c.next()}, namespace: s.owner.namespace}
		}
		if group.Name != "" {
			c.podGroups[group] = s.submission
		}
		s.submission.sets = append(s.submission.sets, s)
		changed.add(s.submission)
	}
	for _, sub := range changed.take() {
		c.dequeue(sub)
		c.enqueue(sub)
	}
}

// enqueue does nothing for one that is in its line already.
func (c *Cluster) enqueue(sub *submission) {
	if sub.version == c.version {
		return
	}
	members, line := make([]kueue.Member, len(sub.sets)), []byte{}
	for i, s := range sub.sets {
		members[i] = kueue.Member{Meta: s.queued, Spec: &c.classOf(s.template, nil).pod.Spec, Count: s.wanted()}
		line = fmt.Append(line, s.template.id, members[i].Count, " ")
		c.waitsChanged.add(s.owner)
	}
	sub.workload, sub.outcomes = c.kueue.Prepare(members)
	sub.version, sub.priority, sub.why = c.version, sub.workload.Priority, sub.outcomes[0].Why
	sub.own = queueLine{asked: fmt.Sprint(string(line), sub.priority, " ", sub.workload.LocalQueue, sub.why)}
	sub.line, sub.invalid = sub.own, sub.why != ""

	f := sub.namespace.family
	// Behind another that asks for the same, it cannot fit either.
	if f.queued.add(sub.line, sub); f.queued[sub.line][0] == sub {
		c.readmit(f)
	}
}

func (c *Cluster) dequeue(sub *submission) {
	if sub.version == c.version {
		sub.namespace.family.queued.remove(sub.line, sub)
	}
	sub.version = 0
}

func (c *Cluster) readmit(f *family) {
	if len(f.queued) > 0 {
		c.toAdmit.add(f)
		c.unsettled = true
	}
}

// withdraw takes a set out of a submission that still waits.
func (c *Cluster) withdraw(s *podSet) {
	sub := s.submission
	if sub == nil || s.admitted != nil {
		return
	}
	c.dequeue(sub)
	s.submission, sub.sets = nil, slices.DeleteFunc(sub.sets, func(each *podSet) bool { return each == s })
	if len(sub.sets) > 0 {
		c.enqueue(sub)
	} else {
		delete(c.podGroups, groupKeyOf(s))
	}
	c.readmit(sub.namespace.family)
}

// holdQuota charges an admitted set's queue for the pods that it still needs.
func (c *Cluster) holdQuota(s *podSet) {
	if s.admitted == nil || s.holds == s.wanted() {
		return
	}
	f := s.owner.namespace.family
	s.admitted.Charge(f.usage, c.limits.Queues, s.wanted()-s.holds)
	s.holds = s.wanted()
	c.readmit(f)
}

func (c *Cluster) admitQueued() {
	for _, f := range c.toAdmit.take() {
		// Kueue is shown only the first of each line, and more of a line all of whose first leave it.
		depths := map[queueLine]int{}
		for isDone := false; !isDone; {
			isDone = c.tryAdmission(f, depths)
		}
	}
}

// tryAdmission reports whether Kueue was shown enough. If not, it admits nothing.
func (c *Cluster) tryAdmission(f *family, depths map[queueLine]int) (isDone bool) {
	var shown []*submission
	for line, waiting := range f.queued {
		if !waiting[0].invalid {
			shown = append(shown, waiting[:min(len(waiting), 1+depths[line])]...)
		}
	}
	slices.SortFunc(shown, func(a, b *submission) int { return cmp.Compare(a.serial, b.serial) })
	asked := make([]*kueue.Workload, len(shown))
	for i, sub := range shown {
		asked[i] = sub.workload
	}
	var admitted []*submission
	for i, decision := range c.kueue.Admit(f.usage, asked) {
		sub := shown[i]
		if *sub.outcomes[0].Decision, sub.why = decision, decision.Why; decision.Queue != nil {
			admitted = append(admitted, sub)
		}
	}

	isDone = true
	for _, sub := range shown {
		isLeaving := sub.outcomes[0].Queue != nil || sub.nextLine() != sub.line
		waiting, depth := f.queued[sub.line], depths[sub.line]
		if isLeaving && depth+1 < len(waiting) && waiting[depth] == sub {
			depths[sub.line], isDone = 2*depth+1, false
		}
	}
	for _, sub := range shown {
		if next := sub.nextLine(); sub.outcomes[0].Queue == nil && next != sub.line {
			f.queued.remove(sub.line, sub)
			sub.line = next
			f.queued.add(next, sub)
		}
	}
	for _, sub := range admitted {
		if isDone {
			c.release(sub)
			continue
		}
		for i, s := range sub.sets {
			sub.outcomes[i].Charge(f.usage, c.limits.Queues, -s.wanted())
		}
	}
	return isDone
}

// nextLine is where a submission belongs after Kueue's last refusal.
func (sub *submission) nextLine() queueLine {
	switch shortages := sub.outcomes[0].MissingQuotas; {
	case len(shortages) == 0:
		return sub.own
	case slices.Contains(shortages, sub.line.MissingQuota):
		return sub.line
	default:
		byVariety := func(a, b kueue.MissingQuota) int { return variety(a.Resource) - variety(b.Resource) }
		return queueLine{MissingQuota: slices.MinFunc(shortages, byVariety)}
	}
}

func (c *Cluster) release(sub *submission) {
	c.dequeue(sub)
	delete(c.podGroups, groupKeyOf(sub.sets[0]))
	for i, s := range sub.sets {
		s.admitted, s.holds = &sub.outcomes[i], s.wanted()
		c.waitsChanged.add(s.owner)
		c.reconcile(s)
	}
}

// whyQueued is the last answer for a submission or, if it has had none, for the first of its line.
func (sub *submission) whyQueued() string {
	return cmp.Or(sub.why, sub.namespace.family.queued[sub.line][0].why)
}
