package kueue

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// mode says how a workload can have its quota. Lower is better.
type mode int

const (
	// modeFit means that the quota is available now.
	modeFit mode = iota
	// modeReclaim means that preempting the workloads of other queues would free it, and modePreempt that one of the
	// queue's own would have to go too.
	modeReclaim
	modePreempt
	// modeNoVictims means that the queue is entitled to the quota, but may not preempt the workloads that use it.
	modeNoVictims
	// modeNoFit means that the quota is not available, and that preemption is not considered.
	modeNoFit
)

// score says how well a flavor, or a whole assignment, fits.
type score struct {
	mode mode
	// borrowing is the height of the cohort that the quota is borrowed from, or 0 if it is not borrowed.
	borrowing int
}

// prefers reports whether a queue would rather have a flavor with the score a than one with b.
func (p *policies) prefers(a, b score) bool {
	switch {
	case a.mode == modeNoFit:
		return false
	case a.mode != b.mode && max(a.mode, b.mode) >= modeNoVictims:
		return a.mode < b.mode
	case p.prefersPreemption:
		return cmp.Or(a.borrowing-b.borrowing, int(a.mode-b.mode)) < 0
	}
	return cmp.Or(int(a.mode-b.mode), a.borrowing-b.borrowing) < 0
}

// endsSearch reports whether a queue takes a flavor with this score without looking at the later ones.
func (p *policies) endsSearch(s score) bool {
	return s.mode < modeNoVictims && (s.mode == modeFit || p.stopsAtPreemption) &&
		(s.borrowing == 0 || p.stopsAtBorrowing)
}

// flavorProgress holds, for each pod set and resource group, the index of the flavor to start a search with. A missing
// entry is 0.
type flavorProgress map[podSetGroup]int

type podSetGroup struct{ podSet, group int }

// assignment is the choice of flavors for a pending workload, in one cycle.
type assignment struct {
	workload *Workload
	node     *node
	// score has the worst mode and the highest borrowing of all its resources.
	score
	// reduction is the share, from 0 to 1, of its spare pods that it does without.
	reduction float64
	flavors   []chosenFlavor
	// charges is what the queue is charged if the workload is admitted, and contested lists those that do not fit now.
	charges   charges
	contested []queues.FlavorResource
	// victims holds the workloads whose quota would make it fit.
	victims []victim
	// progress is set if a search has stopped before the last flavor of a group.
	progress flavorProgress
	// missing lists quota that its first pod set lacks. It need not list every cause.
	missing []missingQuota

	// isExplanation is set if the assignment is only made to fill in why, the reason for a mode other than modeFit.
	isExplanation bool
	why           string
}

type chosenFlavor struct {
	podSetGroup
	*queues.Flavor
}

// isViable reports whether the workload fits, now or once its victims have gone.
func (a *assignment) isViable() bool { return a.mode == modeFit || len(a.victims) > 0 }

// sparePods returns how many of its pods a set can be admitted without.
func (s *PodSet) sparePods() int {
	if s.MinCount == 0 {
		return 0
	}
	return max(s.Count-s.MinCount, 0)
}

// countOf returns how many pods of a set the assignment is for.
func (a *assignment) countOf(set *PodSet) int {
	return set.Count - int(math.Round(a.reduction*float64(set.sparePods())))
}

// assignFlavors chooses a flavor for each pod set of a workload, in each resource group that the set uses. It leaves
// the usage as it was.
func (s *Scheduler) assignFlavors(w *Workload, reduction float64, isExplanation bool) *assignment {
	a := &assignment{workload: w, node: w.node, reduction: reduction, isExplanation: isExplanation}
	for i := 0; i < len(w.PodSets) && a.mode != modeNoFit; i++ {
		set := &w.PodSets[i]
		if name := set.uncovered; name != "" && set.Count > 0 {
			a.mode = modeNoFit
			a.why = fmt.Sprintf("it requests %s, which cluster queue %s does not cover", name, a.node.Object.Name)
		}
		for j := 0; j < len(a.node.ResourceGroups) && a.mode != modeNoFit; j++ {
			s.assignGroup(a, podSetGroup{i, j})
		}
	}
	return a
}

// firstUncovered returns the alphabetically first requested resource that the queue does not cover, or "" if it
// covers them all.
func (n *node) firstUncovered(requests resources.Amounts) (first corev1.ResourceName) {
	for name, amount := range requests {
		if amount > 0 && !n.Covers(name) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// assignGroup assigns a flavor of one resource group to one pod set. It takes the first flavor whose score ends the
// search, or else the one that the queue prefers.
func (s *Scheduler) assignGroup(a *assignment, at podSetGroup) {
	n, set := a.node, &a.workload.PodSets[at.podSet]
	group := &n.ResourceGroups[at.group]
	requests := make([]request, 0, 4) // a constant size keeps it off the heap
	for _, name := range group.Resources {
		if amount := set.amountOf(name, a.countOf(set)); amount > 0 {
			requests = append(requests, request{resource: name, amount: amount})
		}
	}
	if len(requests) == 0 {
		return
	}
	var best flavorScore
	var suitable uint64
	first := a.workload.progress[at]
	for i := first; i < len(group.Flavors); i++ {
		if !s.admission.suits(group.Flavors[i], set) {
			continue
		}
		suitable |= 1 << i
		scored := s.scoreFlavor(a, group.Flavors[i], requests)
		endsSearch := n.endsSearch(scored.score)
		if best.Flavor == nil || endsSearch || n.prefers(scored.score, best.score) {
			best = scored
		}
		if endsSearch {
			a.noteProgress(at, i+1, len(group.Flavors))
			break
		}
	}
	if best.Flavor == nil {
		a.mode = modeNoFit
		a.why = fmt.Sprintf("no flavor of %s in cluster queue %s suits its node selector, affinity and tolerations",
			group.Resources[0], n.Object.Name)
		return
	}
	if at.podSet == 0 && first == 0 && best.mode >= modeNoVictims {
		a.noteMissing(requests, suitable)
	}
	a.take(at, &best, requests)
}

func (a *assignment) noteProgress(at podSetGroup, next, flavors int) {
	if next == flavors {
		return
	}
	if a.progress == nil {
		a.progress = flavorProgress{}
	}
	a.progress[at] = next
}

// noteMissing records the requests that none of the suitable flavors can meet.
func (a *assignment) noteMissing(requests []request, suitable uint64) {
	for _, r := range requests {
		if r.mayBeMet {
			continue
		}
		missing := missingQuota{resource: r.resource, amount: r.amount, flavors: suitable}
		if a.node.mayPreempt() {
			missing.priority = a.workload.Priority
		}
		a.missing = append(a.missing, missing)
	}
}

// take adds a flavor to the assignment.
func (a *assignment) take(at podSetGroup, flavor *flavorScore, requests []request) {
	a.mode = max(a.mode, flavor.mode)
	a.why = cmp.Or(a.why, flavor.why)
	if flavor.mode == modeNoFit {
		return
	}
	a.flavors = append(a.flavors, chosenFlavor{at, flavor.Flavor})
	a.charges = slices.Grow(a.charges, len(requests))
	for i, r := range requests {
		fr := queues.FlavorResource{Flavor: flavor.Name, Resource: r.resource}
		a.charges = a.charges.plus(fr, r.amount)
		a.borrowing = max(a.borrowing, flavor.byRequest[i].borrowing)
		if flavor.byRequest[i].mode != modeFit {
			a.contested = append(a.contested, fr)
		}
	}
}

// applyToPodSets gives the workload's pod sets their flavors and their number of pods.
func (a *assignment) applyToPodSets() {
	sets := a.workload.PodSets
	for i := range sets {
		sets[i].admittedCount = a.countOf(&sets[i])
		sets[i].flavors = make([]assignedFlavor, 0, len(a.charges))
	}
	for _, chosen := range a.flavors {
		set := &sets[chosen.podSet]
		for _, name := range a.node.ResourceGroups[chosen.group].Resources {
			if perPod := set.amountOf(name, 1); perPod > 0 {
				set.flavors = append(set.flavors, assignedFlavor{chosen.Flavor, name, perPod})
			}
		}
	}
}
