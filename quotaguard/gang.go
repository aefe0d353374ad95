package quotaguard

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// pendingGang is a PodGroup that has fewer than minMember pods on nodes. Its scheduler binds none of the others until
// it can bind enough of them, so they justify nodes only if that many fit the limits together.
type pendingGang struct {
	*queues.Gang
	// missing is how many more pods must get a node at once.
	missing int
	// members holds its pods that have no node, in queue order.
	members []*candidate
	// tried is set once admission has seen the gang.
	tried bool
}

// findGangs links each pod to its pendingGang. A gang with too few pods gives each of them an obstacle, and one
// that lacks at most one pod needs no link. placedMembers counts each gang's pods that have a node already.
func (d *demand) findGangs(t *tenancy, placedMembers map[*queues.Gang]int) {
	if !t.queueSet.HasGangs() {
		return
	}
	gangs := map[*queues.Gang]*pendingGang{}
	fitsSomewhere := map[*podClass]bool{}
	for i := range d.pods.unbound {
		pod := &d.pods.unbound[i]
		gang := t.gangOf(pod.Namespace, pod.class)
		canBeBound := pod.rejection == "" && pod.obstacle == "" && !pod.status.Terminating
		if gang == nil || !canBeBound || pod.boundOrNominatedNode() != "" {
			continue
		}
		// A pod that is not ready for the filters yet is assumed to fit.
		if pod.pending != nil {
			if _, known := fitsSomewhere[pod.class]; !known {
				fitsSomewhere[pod.class] = d.fitsAnyNode(pod)
			}
			if !fitsSomewhere[pod.class] {
				continue
			}
		}
		if gangs[gang] == nil {
			gangs[gang] = &pendingGang{Gang: gang, missing: gang.MinMember - gang.Succeeded - placedMembers[gang]}
		}
		gangs[gang].members = append(gangs[gang].members, pod)
	}
	for _, gang := range gangs {
		for _, pod := range gang.members {
			switch {
			case len(gang.members) < gang.missing:
				pod.obstacle = fmt.Sprintf("PodGroup %s needs %d pods at once, and has only %d that can get a node",
					gang.Name, gang.MinMember, gang.MinMember-gang.missing+len(gang.members))
			case gang.missing > 1:
				pod.gang = gang
			}
		}
	}
}

// fitsAnyNode reports whether a new node of some group, or any node that exists, has room for a pod.
func (d *demand) fitsAnyNode(pod *candidate) bool {
	return len(d.feasibleGroups(pod)) > 0 || slices.ContainsFunc(d.capacity.nodes, func(n nodeCapacity) bool {
		return n.placement != nil && d.pods.initial.HasRoom(pod.pending, n.placement)
	})
}

// admitWithGang sets pod.over to the limit that a pod would pass, or else charges it.
// The first pod of a gang decides for the whole gang.
func (a *admission) admitWithGang(pod *candidate) {
	if pod.gang != nil && !pod.gang.tried {
		a.admitGang(pod.gang)
	}
	if !pod.decidedWithGang {
		pod.over = a.admit(pod)
	}
}

// admitGang charges as many pods as the gang is missing, or refuses all of its pods.
// The pods that it does not need are admitted later, one by one.
func (a *admission) admitGang(gang *pendingGang) {
	gang.tried = true
	fit, refused := a.admitTogether(gang.members, gang.missing)
	if len(fit) < gang.missing {
		smallestFirst := slices.SortedStableFunc(slices.Values(gang.members), compareSize)
		fit, refused = a.admitTogether(smallestFirst, gang.missing)
	}
	if len(fit) == gang.missing {
		for _, pod := range fit {
			pod.over = nil
			pod.heldBack = false
			pod.decidedWithGang = true
		}
		return
	}
	detail := fmt.Sprintf("PodGroup %s needs %d more pods at once, and only %d would fit",
		gang.Name, gang.missing, len(fit))
	for _, pod := range gang.members {
		pod.over = refused.over
		pod.overDetail = detail
		pod.heldBack = refused.heldBack
		pod.decidedWithGang = true
	}
}

// admitTogether charges the first count pods that fit, and returns them. If fewer fit, it charges none, and
// returns those that would have fitted and a copy of one that did not. There must be at least count pods, all of one
// namespace.
func (a *admission) admitTogether(pods []*candidate, count int) (fit []*candidate, refused *candidate) {
	undo := a.checkpoint(pods[0].namespace)
	for _, pod := range pods {
		trial := *pod
		trial.over = a.admit(&trial)
		if trial.over != nil {
			refused = cmp.Or(refused, &trial)
			continue
		}
		fit = append(fit, pod)
		if len(fit) == count {
			return fit, nil
		}
	}
	undo()
	return fit, refused
}

// compareSize orders pods by their GPUs, then by CPU, and then by memory.
func compareSize(a, b *candidate) int {
	first, second := a.class.Requests, b.class.Requests
	return cmp.Or(
		cmp.Compare(resources.GPUs(first), resources.GPUs(second)),
		cmp.Compare(first[corev1.ResourceCPU], second[corev1.ResourceCPU]),
		cmp.Compare(first[corev1.ResourceMemory], second[corev1.ResourceMemory]))
}
