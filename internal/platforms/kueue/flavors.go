package kueue

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// fit is how soon a workload can have its quota.
type fit int

const (
	fitsNow fit = iota
	// fitsLater is for one that is within the queue's own quota, which others are using.
	fitsLater
	fitsNot
)

// grade says how good a flavor is. The lower is the better.
type grade struct {
	fit fit
	// borrowing is how many levels of cohorts it reaches up through.
	borrowing int
}

func (g grade) compare(other grade) int {
	return cmp.Or(cmp.Compare(g.fit, other.fit), g.borrowing-other.borrowing)
}

// offer is the flavors that the first workload of a line could have.
type offer struct {
	line *line
	grade
	flavors   []map[corev1.ResourceName]*queues.Flavor
	amounts   map[queues.FlavorResource]int64
	why       string
	shortages []MissingQuota
}

func (l *line) offer(usage queues.Usage) offer {
	o := offer{line: l, amounts: map[queues.FlavorResource]int64{}}
	for _, set := range l.entries[0].PodSets {
		if name := l.firstUncovered(set.requests); name != "" && set.Count > 0 {
			why := fmt.Sprintf("it requests %s, which cluster queue %s does not cover", name, l.Object.Name)
			return offer{line: l, grade: grade{fit: fitsNot}, why: why}
		}
		o.flavors = append(o.flavors, map[corev1.ResourceName]*queues.Flavor{})
		for _, group := range l.ResourceGroups {
			if group.IsUsedBy(set.total) && o.fit != fitsNot {
				o.choose(usage, group, set.Spec, set.total)
			}
		}
	}
	return o
}

// firstUncovered is empty if the queue covers all that is requested.
func (l *line) firstUncovered(requests resources.Amounts) (first corev1.ResourceName) {
	for name := range requests {
		if !l.Covers(name) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// choose gives the last pod set a flavor of one resource group.
func (o *offer) choose(
	usage queues.Usage, group queues.ResourceGroup, pod *corev1.PodSpec, requests resources.Amounts,
) {
	var best *queues.Flavor
	bestGrade, bestWhy := grade{fit: fitsNot}, ""
	for _, flavor := range group.Flavors {
		if !suits(flavor, pod) {
			continue
		}
		g, why := o.judge(usage, group, flavor, requests)
		if best == nil || g.compare(bestGrade) < 0 {
			best, bestGrade, bestWhy = flavor, g, why
		}
		if g.fit == fitsNow && (g.borrowing == 0 || !o.line.avoidsBorrowing) {
			break
		}
	}
	if best != nil && bestGrade.fit != fitsNow {
		o.noteShortages(usage, group, pod, requests)
	}
	if best == nil {
		bestWhy = fmt.Sprintf("no flavor of %s in cluster queue %s suits its node selector, affinity and tolerations",
			group.Resources[0], o.line.Object.Name)
	}
	o.fit, o.borrowing, o.why = max(o.fit, bestGrade.fit), max(o.borrowing, bestGrade.borrowing), cmp.Or(o.why, bestWhy)
	for _, name := range group.Resources {
		if best != nil && requests[name] > 0 {
			slot := queues.FlavorResource{Flavor: best.Name, Resource: name}
			o.amounts[slot] = resources.Sum(o.amounts[slot], requests[name])
			o.flavors[len(o.flavors)-1][name] = best
		}
	}
}

// noteShortages judges a pod set as if it were alone, which no other can make easier.
func (o *offer) noteShortages(
	usage queues.Usage, group queues.ResourceGroup, pod *corev1.PodSpec, requests resources.Amounts,
) {
	for _, name := range group.Resources {
		short, fitsAny := MissingQuota{Queue: o.line.Queue, Resource: name, Amount: requests[name]}, requests[name] == 0
		for _, flavor := range group.Flavors {
			if !fitsAny && suits(flavor, pod) {
				slot := queues.FlavorResource{Flavor: flavor.Name, Resource: name}
				short.Flavors += flavor.Name + " "
				fitsAny = short.Amount <= usage.Admissible(short.Queue, slot)
			}
		}
		if !fitsAny {
			o.shortages = append(o.shortages, short)
		}
	}
}

// judge grades a flavor by the worst of its resources.
func (o *offer) judge(
	usage queues.Usage, group queues.ResourceGroup, flavor *queues.Flavor, requests resources.Amounts,
) (worst grade, why string) {
	q := o.line.Queue
	for _, name := range group.Resources {
		if requests[name] == 0 {
			continue
		}
		slot := queues.FlavorResource{Flavor: flavor.Name, Resource: name}
		amount := resources.Sum(o.amounts[slot], requests[name])
		borrowing, inOwnSubtree := borrowingLevel(usage, q, slot, amount)
		g := grade{fitsNot, borrowing}
		if amount <= usage.Admissible(q, slot) {
			g.fit = fitsNow
		} else if amount <= q.PotentialAvailable(slot) && (amount <= q.Limit(slot).SubtreeQuota || inOwnSubtree) {
			g.fit = fitsLater
		}
		if g.fit > worst.fit {
			why = describeShortage(usage, q, slot, amount)
		}
		worst = grade{max(worst.fit, g.fit), max(worst.borrowing, g.borrowing)}
	}
	return worst, why
}

func describeShortage(usage queues.Usage, q *queues.Queue, slot queues.FlavorResource, amount int64) string {
	text := func(amount int64) string { return new(resources.Quantity(slot.Resource, max(amount, 0))).String() }
	needs := fmt.Sprintf("it needs %s %s of flavor %s, and cluster queue %s",
		text(amount), slot.Resource, slot.Flavor, q.Object.Name)
	if most := q.PotentialAvailable(slot); amount > most {
		return fmt.Sprintf("%s can never have more than %s", needs, text(most))
	}
	return fmt.Sprintf("%s has %s free", needs, text(usage.Admissible(q, slot)))
}

// borrowingLevel is the height of the lowest subtree whose own quota has room for an amount.
// inOwnSubtree is set if that is not the whole tree.
func borrowingLevel(usage queues.Usage, q *queues.Queue, slot queues.FlavorResource, amount int64) (_ int, inOwnSubtree bool) {
	for above := range q.Path {
		limit, used := above.Limit(slot), usage.Used(above, slot)
		if used+amount <= limit.SubtreeQuota {
			return above.Height, above.Parent != nil
		}
		amount -= max(limit.LocalQuota-used, 0)
	}
	return q.Root().Height, false
}

// suits ignores what a pod selects on labels that the flavor does not have.
func suits(flavor *queues.Flavor, pod *corev1.PodSpec) bool {
	forbids := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if _, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(
		klog.Background(), flavor.NodeTaints, slices.Concat(pod.Tolerations, flavor.Tolerations), forbids, true,
	); untolerated {
		return false
	}
	for key, wanted := range pod.NodeSelector {
		if value, found := flavor.NodeLabels[key]; found && value != wanted {
			return false
		}
	}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return true
	}
	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: flavor.NodeLabels}}
	return required == nil || slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		known := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool {
			return !labels.Set(flavor.NodeLabels).Has(r.Key)
		})
		selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: known}}}
		matches, _ := schedulinghelper.MatchNodeSelectorTerms(node, selector) // a bad term matches nothing
		return len(known) == 0 || matches
	})
}

func (o *offer) stillFits(usage queues.Usage) bool {
	for slot, amount := range o.amounts {
		if amount > usage.Admissible(o.line.Queue, slot) {
			return false
		}
	}
	return true
}

// holdBack keeps the rest of a cycle from borrowing the quota that a workload waits for.
func (o *offer) holdBack(usage queues.Usage) (giveBack func()) {
	q, held := o.line.Queue, map[queues.FlavorResource]int64{}
	for slot, amount := range o.amounts {
		most := q.Limit(slot).SubtreeQuota
		if o.borrowing > 0 {
			most = q.Limit(slot).PotentialAvailable
		}
		held[slot] = max(min(amount, most-usage.Used(q, slot)), 0)
		usage.Add(q, slot, held[slot])
	}
	return func() {
		for slot, amount := range held {
			usage.Add(q, slot, -amount)
		}
	}
}
