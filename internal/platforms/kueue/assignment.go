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

// assignmentMode says whether a workload can have its quota, as Kueue's FlavorAssignmentMode does. Lower is better.
type assignmentMode int

const (
	// modeFit means that the quota is available now.
	modeFit assignmentMode = iota
	// modePreempt means that the queue is entitled to the quota, but other workloads are using it. Kueue might preempt
	// them. Preemption is not simulated, so the workload waits.
	modePreempt
	// modeNoFit means that the quota is not available, and that preemption would not free it.
	modeNoFit
)

// score says how well a flavor, or a whole assignment, fits. Lower is better.
type score struct {
	mode assignmentMode
	// borrowing is the height of the cohort that the quota is borrowed from, or 0 if it is not borrowed.
	borrowing int
}

func (s score) compare(other score) int {
	return cmp.Or(cmp.Compare(s.mode, other.mode), s.borrowing-other.borrowing)
}

// worstWith returns the worse mode and the higher borrowing of two scores.
func (s score) worstWith(other score) score {
	return score{mode: max(s.mode, other.mode), borrowing: max(s.borrowing, other.borrowing)}
}

// assignment is the choice of flavors for the head of a pending queue, in one cycle.
type assignment struct {
	pending *pendingQueue
	// score is the worst over all pod sets and resource groups.
	score
	// flavors holds the flavor of each resource. It is indexed like the workload's PodSets.
	flavors []map[corev1.ResourceName]*queues.Flavor
	// amounts is what the queue is charged if the workload is admitted.
	amounts map[queues.FlavorResource]int64
	// why and missingQuotas explain a mode other than modeFit.
	why           string
	missingQuotas []MissingQuota
}

// assignFlavors chooses a flavor for each pod set of the head workload, in each resource group that the set uses.
// It does not change the usage.
func (p *pendingQueue) assignFlavors(usage queues.Usage) assignment {
	a := assignment{pending: p, amounts: map[queues.FlavorResource]int64{}}
	for _, set := range p.entries[0].PodSets {
		if name := p.firstUncovered(set.requests); name != "" && set.Count > 0 {
			why := fmt.Sprintf("it requests %s, which cluster queue %s does not cover", name, p.Object.Name)
			return assignment{pending: p, score: score{mode: modeNoFit}, why: why}
		}
		a.flavors = append(a.flavors, map[corev1.ResourceName]*queues.Flavor{})
		for _, group := range p.ResourceGroups {
			if group.IsUsedBy(set.total) && a.mode != modeNoFit {
				a.assignGroup(usage, group, set.Spec, set.total)
			}
		}
	}
	return a
}

// firstUncovered returns the alphabetically first requested resource that the queue does not cover, or "" if it
// covers them all.
func (p *pendingQueue) firstUncovered(requests resources.Amounts) (first corev1.ResourceName) {
	for name := range requests {
		if !p.Covers(name) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// assignGroup assigns a flavor of one resource group to the pod set that was added to a.flavors last. It takes the
// first matching flavor that fits, or else the one with the best score. If the queue avoids borrowing, a flavor that
// fits only by borrowing does not end the search.
func (a *assignment) assignGroup(
	usage queues.Usage, group queues.ResourceGroup, pod *corev1.PodSpec, requests resources.Amounts,
) {
	var best *queues.Flavor
	var bestWhy string
	bestScore := score{mode: modeNoFit}
	for _, flavor := range group.Flavors {
		if !flavorMatches(flavor, pod) {
			continue
		}
		s, why := a.scoreFlavor(usage, group, flavor, requests)
		if best == nil || s.compare(bestScore) < 0 {
			best = flavor
			bestScore = s
			bestWhy = why
		}
		if s.mode == modeFit && (s.borrowing == 0 || !a.pending.avoidsBorrowing) {
			break
		}
	}
	if best != nil && bestScore.mode != modeFit {
		a.recordMissingQuotas(usage, group, pod, requests)
	}
	if best == nil {
		bestWhy = fmt.Sprintf("no flavor of %s in cluster queue %s suits its node selector, affinity and tolerations",
			group.Resources[0], a.pending.Object.Name)
	}
	a.score = a.worstWith(bestScore)
	a.why = cmp.Or(a.why, bestWhy)
	for _, name := range group.Resources {
		if best != nil && requests[name] > 0 {
			fr := queues.FlavorResource{Flavor: best.Name, Resource: name}
			a.amounts[fr] = resources.Sum(a.amounts[fr], requests[name])
			a.flavors[len(a.flavors)-1][name] = best
		}
	}
}

// recordMissingQuotas records each resource of a group of which no matching flavor has enough for a pod set. It ignores
// the workload's other pod sets, so that the result holds for any workload that has such a set.
func (a *assignment) recordMissingQuotas(
	usage queues.Usage, group queues.ResourceGroup, pod *corev1.PodSpec, requests resources.Amounts,
) {
	for _, name := range group.Resources {
		missing := MissingQuota{Queue: a.pending.Queue, Resource: name, Amount: requests[name]}
		fitsAny := requests[name] == 0
		for _, flavor := range group.Flavors {
			if !fitsAny && flavorMatches(flavor, pod) {
				fr := queues.FlavorResource{Flavor: flavor.Name, Resource: name}
				missing.Flavors += flavor.Name + " "
				fitsAny = missing.Amount <= usage.Admissible(missing.Queue, fr)
			}
		}
		if !fitsAny {
			a.missingQuotas = append(a.missingQuotas, missing)
		}
	}
}

// scoreFlavor scores a flavor for a pod set by the worst of the group's resources, counting what the workload's earlier
// pod sets take of that flavor. why describes the shortage of that resource, and is empty if all fit.
func (a *assignment) scoreFlavor(
	usage queues.Usage, group queues.ResourceGroup, flavor *queues.Flavor, requests resources.Amounts,
) (worst score, why string) {
	q := a.pending.Queue
	for _, name := range group.Resources {
		if requests[name] == 0 {
			continue
		}
		fr := queues.FlavorResource{Flavor: flavor.Name, Resource: name}
		amount := resources.Sum(a.amounts[fr], requests[name])
		borrowing, mayReclaim := borrowingHeight(usage, q, fr, amount)
		s := score{mode: modeNoFit, borrowing: borrowing}
		if amount <= usage.Admissible(q, fr) {
			s.mode = modeFit
		} else if amount <= q.PotentialAvailable(fr) && (amount <= q.Limit(fr).SubtreeQuota || mayReclaim) {
			s.mode = modePreempt
		}
		if s.mode > worst.mode {
			why = describeShortage(usage, q, fr, amount)
		}
		worst = worst.worstWith(s)
	}
	return worst, why
}

// describeShortage tells a user why a queue cannot admit an amount: it never can, or too little is free now.
func describeShortage(usage queues.Usage, q *queues.Queue, fr queues.FlavorResource, amount int64) string {
	text := func(amount int64) string { return new(resources.Quantity(fr.Resource, max(amount, 0))).String() }
	needs := fmt.Sprintf("it needs %s %s of flavor %s, and cluster queue %s",
		text(amount), fr.Resource, fr.Flavor, q.Object.Name)
	if potentialAvailable := q.PotentialAvailable(fr); amount > potentialAvailable {
		return fmt.Sprintf("%s can never have more than %s", needs, text(potentialAvailable))
	}
	return fmt.Sprintf("%s has %s free", needs, text(usage.Admissible(q, fr)))
}

// borrowingHeight returns the height of the lowest subtree around a queue whose SubtreeQuota has room for an amount, or
// that of the root if none has. mayReclaim is set if that subtree is not the whole tree, so that it could take back
// quota which it has lent to the rest.
func borrowingHeight(
	usage queues.Usage, q *queues.Queue, fr queues.FlavorResource, amount int64,
) (height int, mayReclaim bool) {
	for subtree := range q.Path {
		limit := subtree.Limit(fr)
		used := usage.Used(subtree, fr)
		if used+amount <= limit.SubtreeQuota {
			return subtree.Height, subtree.Parent != nil
		}
		amount -= max(limit.LocalQuota-used, 0)
	}
	return q.Root().Height, false
}

// flavorMatches reports whether a pod tolerates a flavor's taints, and its node selector and required node affinity
// accept the flavor's labels. As in Kueue, requirements on labels that the flavor does not have are ignored.
func flavorMatches(flavor *queues.Flavor, pod *corev1.PodSpec) bool {
	forbids := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(
		klog.Background(), flavor.NodeTaints, slices.Concat(pod.Tolerations, flavor.Tolerations), forbids, true,
	)
	if untolerated {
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
	// One term must match, by those of its requirements that are on the flavor's labels.
	return required == nil || slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		known := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool {
			return !labels.Set(flavor.NodeLabels).Has(r.Key)
		})
		selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: known}}}
		matches, _ := schedulinghelper.MatchNodeSelectorTerms(node, selector) // a bad term matches nothing
		return len(known) == 0 || matches
	})
}

// stillFits reports whether the assigned quota is still available, after what the cycle has admitted or reserved.
func (a *assignment) stillFits(usage queues.Usage) bool {
	for fr, amount := range a.amounts {
		if amount > usage.Admissible(a.pending.Queue, fr) {
			return false
		}
	}
	return true
}

// reserve charges the queue for the quota that a workload in modePreempt waits for, so that the rest of the cycle
// cannot borrow it. It reserves only up to the queue's SubtreeQuota or, if the workload borrows, up to the queue's cap.
// release undoes the charge.
func (a *assignment) reserve(usage queues.Usage) (release func()) {
	q := a.pending.Queue
	reserved := map[queues.FlavorResource]int64{}
	for fr, amount := range a.amounts {
		maxUsage := q.Limit(fr).SubtreeQuota
		if a.borrowing > 0 {
			maxUsage = q.Limit(fr).MaxUsage
		}
		reserved[fr] = max(min(amount, maxUsage-usage.Used(q, fr)), 0)
		usage.Add(q, fr, reserved[fr])
	}
	return func() {
		for fr, amount := range reserved {
			usage.Add(q, fr, -amount)
		}
	}
}
