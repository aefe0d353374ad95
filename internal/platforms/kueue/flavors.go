package kueue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// request is what a pod set asks for of one resource.
type request struct {
	resource corev1.ResourceName
	amount   int64
	// mayBeMet is set once a flavor has been scored that is not known to lack the amount.
	mayBeMet bool
}

// flavorScore is how well one flavor meets the requests of a pod set.
type flavorScore struct {
	*queues.Flavor
	// score is the least preferred of byRequest.
	score
	byRequest []score
	// why describes the worst shortage. It is set only in an explanation.
	why string
}

// scoreFlavor scores a flavor for some requests, counting what the workload's earlier pod sets take of it.
func (s *Scheduler) scoreFlavor(a *assignment, flavor *queues.Flavor, requests []request) flavorScore {
	f := flavorScore{Flavor: flavor, byRequest: make([]score, len(requests))}
	wanted := func(i int) charge {
		fr := queues.FlavorResource{Flavor: flavor.Name, Resource: requests[i].resource}
		return charge{fr, resources.Sum(a.charges.of(fr), requests[i].amount)}
	}
	worst := modeFit
	for i := range requests {
		f.byRequest[i] = s.scoreWithoutPreemption(a.node, wanted(i))
		if f.byRequest[i].mode > worst && a.isExplanation {
			f.why = s.describeShortage(a.node, wanted(i))
		}
		worst = max(worst, f.byRequest[i].mode)
	}
	for i := range requests {
		isUntried := f.byRequest[i].mode == modeNoVictims && a.node.mayPreempt()
		// Looking for victims is costly, and is of no use if another resource cannot fit at all.
		if isUntried && worst != modeNoFit && !a.isExplanation {
			f.byRequest[i] = s.scoreWithPreemption(a.workload, wanted(i), f.byRequest[i])
			isUntried = false
		}
		requests[i].mayBeMet = requests[i].mayBeMet || isUntried || f.byRequest[i].mode < modeNoVictims
		if a.node.prefers(f.score, f.byRequest[i]) {
			f.score = f.byRequest[i]
		}
	}
	return f
}

// scoreWithoutPreemption returns modeFit, modeNoFit, or modeNoVictims for an amount that preemption might free.
func (s *Scheduler) scoreWithoutPreemption(n *node, wanted charge) score {
	fr := wanted.FlavorResource
	borrowing, mayReclaim := borrowingHeight(s.usage, n.Queue, fr, wanted.amount)
	preemptsToBorrow := n.borrowsWithinCohort ||
		(s.config.FairSharingStrategies != nil && n.reclaimWithinCohort != never)
	switch {
	case wanted.amount <= s.usage.Admissible(n.Queue, fr):
		return score{modeFit, borrowing}
	case (wanted.amount <= n.quotas.of(fr) || mayReclaim || preemptsToBorrow) &&
		wanted.amount <= n.PotentialAvailable(fr):
		return score{modeNoVictims, borrowing}
	}
	return score{modeNoFit, borrowing}
}

// scoreWithPreemption returns the score of an amount once the victims for it have gone, or otherwise if there are none.
func (s *Scheduler) scoreWithPreemption(w *Workload, wanted charge, otherwise score) score {
	victims := s.findVictims(w, charges{wanted}, []queues.FlavorResource{wanted.FlavorResource})
	if len(victims) == 0 {
		return otherwise
	}
	s.chargeVictims(victims, -1)
	defer s.chargeVictims(victims, 1)
	borrowing, _ := borrowingHeight(s.usage, w.node.Queue, wanted.FlavorResource, wanted.amount)
	if slices.ContainsFunc(victims, func(v victim) bool { return v.node == w.node }) {
		return score{modePreempt, borrowing}
	}
	return score{modeReclaim, borrowing}
}

// borrowingHeight returns the height of the lowest subtree around a queue whose SubtreeQuota has room for an amount, or
// that of the root if none has. mayReclaim is set if that subtree is not the whole tree, so that it could take back
// quota which it has lent to the rest.
func borrowingHeight(
	usage queues.Usage, q *queues.Queue, fr queues.FlavorResource, amount int64,
) (height int, mayReclaim bool) {
	for subtree := range q.Path {
		limit, used := usage.Read(subtree, fr)
		if used+amount <= limit.SubtreeQuota {
			return subtree.Height, subtree.Parent != nil
		}
		amount -= max(limit.LocalQuota-used, 0)
	}
	return q.Root().Height, false
}

// suits reports whether a pod set may have a flavor, whatever the quota.
func (a *Admission) suits(flavor *queues.Flavor, set *PodSet) bool {
	hasTopology := func(f *ResourceFlavor) bool { return f.Name == flavor.Name && f.Spec.TopologyName != "" }
	return flavorMatches(flavor, set.Spec) &&
		(!set.needsTopology || slices.ContainsFunc(a.objects.Flavors, hasTopology))
}

// flavorMatches reports whether a pod tolerates a flavor's taints, and its node selector and required node affinity
// accept the flavor's labels. As in Kueue, requirements on labels that the flavor does not have are ignored.
func flavorMatches(flavor *queues.Flavor, pod *corev1.PodSpec) bool {
	for i := range flavor.NodeTaints {
		taint, tolerations := &flavor.NodeTaints[i], slices.Concat(pod.Tolerations, flavor.Tolerations)
		if taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!schedulinghelper.TolerationsTolerateTaint(klog.Background(), tolerations, taint, true) {
			return false
		}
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
