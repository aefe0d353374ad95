package autoscaler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// deletions counts nodes that have been tainted for deletion and are not gone yet, and those of them that have pods.
type deletions struct{ all, drains int }

// addDeletions counts some more deletions in a group, or fewer.
func (s *scan) addDeletions(g *group, all, drains int) {
	for _, count := range []*deletions{&g.deleting, &s.deleting} {
		count.all += all
		count.drains += drains
	}
}

// continueDeletions returns the next action for the nodes that were tainted DelayAfterTaint ago. It deletes the empty
// ones, untaints those that now have a blocking pod, and drains the others.
func (s *scan) continueDeletions(g *group) (actions []Action) {
	var empty []*corev1.Node
	s.addDeletions(g, -g.deleting.all, -g.deleting.drains)
	for _, n := range g.ready {
		if !n.isToBeDeleted() {
			continue
		}
		n.closed = true
		g.tainted++
		// Pods with no node name are only nominated.
		bound := slices.DeleteFunc(s.podsToMove(n), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
		switch until := taintedAt(n.Object).Add(s.settings.DelayAfterTaint); {
		case until.After(s.now):
			s.postponed = append(s.postponed, Postpone{g.Name, n.Object.Name, until})
		case slices.ContainsFunc(bound, s.blocksNow), slices.ContainsFunc(n.apiPods, s.settings.awaitsCompletion):
			actions = append(actions, removeToBeDeletedTaint(n.Object))
			continue
		case len(bound) == 0:
			empty = append(empty, n.Object)
			continue
		default:
			actions = append(actions, Drain{n.Object, bound})
		}
		s.addDeletions(g, 1, min(len(bound), 1))
	}
	if len(empty) > 0 {
		actions = append(actions, ScaleDown{g.Name, empty})
	}
	return actions
}

// startDeletions taints the unneeded nodes whose timers have expired, the empty ones first. It keeps each group at its
// minimum size, and all groups together within the limits on parallel deletions and drains.
func (s *scan) startDeletions(unneeded []*candidate) (actions []Action) {
	if s.now.Before(s.ScaleDownResumes()) {
		return nil
	}
	total := &s.deleting
	for _, drains := range []int{0, 1} {
		for _, c := range unneeded {
			g, name := c.group, c.Object.Name
			isDue := s.now.Sub(c.since) >= s.settings.UnneededTime && !g.unneeded[name].awaitsCompletion
			if !isDue || s.isEmpty(c.node) != (drains == 0) || g.targetSize()-g.tainted <= g.MinSize ||
				total.all >= s.settings.MaxDeletions || (drains > 0 && total.drains >= s.settings.MaxDrains) {
				continue
			}
			s.addDeletions(g, 1, drains)
			g.tainted++
			c.isChosen = true
			delete(g.unneeded, name)
			actions = append(actions, addToBeDeletedTaint(c.Object, s.now))
		}
	}
	return actions
}
