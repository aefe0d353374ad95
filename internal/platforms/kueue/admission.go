package kueue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
)

// Admission is Kueue's scheduler, without preemption, fair sharing, topology or admission checks.
type Admission struct {
	set         *queues.Set
	queues      map[string]*ClusterQueue
	localQueues map[types.NamespacedName]*LocalQueue
	priorities  map[string]int32
	namespaces  map[string]labels.Set
	devices     *dra.Index
}

// NewAdmission takes the set that the objects were built into.
func NewAdmission(objects *Objects, set *queues.Set, namespaces []*corev1.Namespace, devices dra.Objects) *Admission {
	a := &Admission{
		set:         set,
		devices:     dra.NewIndex(devices, nil),
		queues:      map[string]*ClusterQueue{},
		localQueues: map[types.NamespacedName]*LocalQueue{},
		priorities:  map[string]int32{},
		namespaces:  map[string]labels.Set{},
	}
	for _, q := range objects.ClusterQueues {
		a.queues[q.Name] = q
	}
	for _, q := range objects.LocalQueues {
		a.localQueues[types.NamespacedName{Namespace: q.Namespace, Name: q.Name}] = q
	}
	for _, class := range objects.PriorityClasses {
		a.priorities[class.Name] = class.Value
	}
	for _, ns := range namespaces {
		a.namespaces[ns.Name] = ns.Labels
	}
	return a
}

// LocalQueueOf names the queue that an object with these labels is submitted to. It is empty if Kueue leaves it alone.
func (a *Admission) LocalQueueOf(namespace string, own map[string]string) string {
	hasDefault := a.localQueues[types.NamespacedName{Namespace: namespace, Name: queues.DefaultQueue}] != nil
	if own[queues.QueueLabel] == "" && hasDefault {
		return queues.DefaultQueue
	}
	return own[queues.QueueLabel]
}

// PriorityOf is that of the class which an object's labels name, or else that of its pods.
func (a *Admission) PriorityOf(own map[string]string, pod *corev1.PodSpec) (int32, error) {
	name := own[PriorityClassLabel]
	if name == "" {
		return ptr.Deref(pod.Priority, 0), nil
	}
	priority, found := a.priorities[name]
	if !found {
		return 0, fmt.Errorf("metadata.labels[%s]: WorkloadPriorityClass %q does not exist", PriorityClassLabel, name)
	}
	return priority, nil
}

// Admit decides on waiting workloads, and adds those that it admits to the usage. Of two
// with the same priority and age, the earlier in the list goes first.
func (a *Admission) Admit(usage queues.Usage, waiting []*Workload) []Decision {
	decisions := make([]Decision, len(waiting))
	lines := a.lineUp(waiting, decisions)
	for changed := true; changed; {
		changed = cycle(usage, lines)
		lines = slices.DeleteFunc(lines, func(l *line) bool { return len(l.entries) == 0 })
	}
	for _, l := range lines {
		blocked := []MissingQuota{{Queue: l.Queue}}
		l.entries[0].decision.MissingQuotas = blocked
		for _, behind := range l.entries[1:] {
			behind.decision.MissingQuotas = blocked
			behind.decision.Why = fmt.Sprintf("it is behind a workload that does not fit cluster queue %s, "+
				"which is StrictFIFO", l.Object.Name)
		}
	}
	return decisions
}

// line is the workloads that wait for one ClusterQueue, in their turn.
type line struct {
	*queues.Queue
	strict, avoidsBorrowing bool
	entries                 []entry
}

type entry struct {
	*Workload
	index    int
	decision *Decision
}

func inTurn(a, b entry) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), a.index-b.index)
}

func (a *Admission) lineUp(waiting []*Workload, decisions []Decision) (lines []*line) {
	byQueue := map[*queues.Queue]*line{}
	for i, w := range waiting {
		q, err := a.QueueOf(w)
		if err == nil {
			err = a.whyHeld(w, q)
		}
		if err != nil {
			decisions[i].Why = err.Error()
			continue
		}
		if byQueue[q] == nil {
			spec := &a.queues[q.Object.Name].Spec
			byQueue[q] = &line{
				Queue:           q,
				strict:          spec.QueueingStrategy == "StrictFIFO",
				avoidsBorrowing: spec.FlavorFungibility.WhenCanBorrow == "TryNextFlavor",
			}
			lines = append(lines, byQueue[q])
		}
		byQueue[q].entries = append(byQueue[q].entries, entry{w, i, &decisions[i]})
	}
	for _, l := range lines {
		slices.SortFunc(l.entries, inTurn)
	}
	return lines
}

// QueueOf fails if the workload's LocalQueue, or that one's ClusterQueue, does not exist.
func (a *Admission) QueueOf(w *Workload) (*queues.Queue, error) {
	local := a.localQueues[types.NamespacedName{Namespace: w.Namespace, Name: w.LocalQueue}]
	if local == nil {
		return nil, fmt.Errorf("metadata.labels[%s]: LocalQueue %s/%s does not exist",
			queues.QueueLabel, w.Namespace, w.LocalQueue)
	}
	q := a.set.Get(queues.Name{Kind: queues.LocalQueue, Namespace: w.Namespace, Name: w.LocalQueue})
	if q == nil {
		return nil, cmp.Or(local.Err,
			local.Errorf("spec.clusterQueue: ClusterQueue %q does not exist", local.Spec.ClusterQueue))
	}
	return q, nil
}

func (a *Admission) whyHeld(w *Workload, q *queues.Queue) error {
	local := a.localQueues[types.NamespacedName{Namespace: w.Namespace, Name: w.LocalQueue}]
	cluster := a.queues[q.Object.Name]
	switch {
	case q.Err != nil:
		return q.Err
	case strings.HasPrefix(local.Spec.StopPolicy, "Hold"):
		return local.Errorf("spec.stopPolicy is %s", local.Spec.StopPolicy)
	case strings.HasPrefix(cluster.Spec.StopPolicy, "Hold"):
		return cluster.Errorf("spec.stopPolicy is %s", cluster.Spec.StopPolicy)
	case q.Namespaces == nil || !q.Namespaces.Matches(a.namespaces[w.Namespace]):
		return cluster.Errorf("spec.namespaceSelector does not select namespace %s", w.Namespace)
	}
	return nil
}

// cycle offers the first workload of every line its flavors, all as of one moment. Those that
// borrow least are then admitted first. It reports whether any line has moved.
func cycle(usage queues.Usage, lines []*line) (changed bool) {
	offers := make([]offer, len(lines))
	for i, l := range lines {
		offers[i] = l.offer(usage)
	}
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(a.borrowing-b.borrowing, inTurn(a.line.entries[0], b.line.entries[0]))
	})
	var giveBack []func()
	for _, o := range offers {
		head := o.line.entries[0]
		switch {
		case o.fit != fitsNow:
			head.decision.Why, head.decision.MissingQuotas = o.why, o.shortages
			if o.fit == fitsLater {
				giveBack = append(giveBack, o.holdBack(usage))
			}
			if o.line.strict {
				continue
			}
		case !o.stillFits(usage):
			head.decision.Why = "a workload of another queue in its cohort is ahead of it"
			continue
		default:
			for slot, amount := range o.amounts {
				usage.Add(o.line.Queue, slot, amount)
			}
			*head.decision = Decision{Queue: o.line.Queue, Flavors: o.flavors}
		}
		o.line.entries, changed = o.line.entries[1:], true
	}
	for _, undo := range giveBack {
		undo()
	}
	return changed
}
