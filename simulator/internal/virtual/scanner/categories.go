package scanner

import (
	"time"

	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// category is what a registered node is to scale-down.
type category int

const (
	// starting is for a node that still has a startup taint. state.Group.Starting holds those.
	starting category = iota
	// idle is for a node below the utilization threshold that has only DaemonSet pods and expendable ones.
	idle
	// drainable is for a node below that threshold whose pods may all be evicted, now or in time.
	drainable
	// blocked is for a node below that threshold with a pod that may not be evicted.
	blocked
	// busy is for a node above that threshold.
	busy
	// deleting is for a node that has scale-down's hard taint.
	deleting
	categories
)

// nodeStatus is what the Scanner keeps about a registered node.
type nodeStatus struct {
	category category
	// workloadPods counts its pods that are neither a DaemonSet's nor expendable, and blockingPods those that keep it.
	workloadPods, blockingPods int
	expendablePods             int
	// unneededSince is as in the autoscaler's timer, or zero.
	unneededSince time.Time
}

func (s *Scanner) countPod(n *nodeStatus, p *state.Pod, delta int) {
	settings := &s.config.Settings
	switch {
	case settings.Options.IsExpendable(&p.Pod):
		n.expendablePods += delta
	case !p.IsDaemon():
		n.workloadPods += delta
		if settings.KeepsNode(&p.Pod) {
			n.blockingPods += delta
		}
	}
}

// isWithinThreshold judges a node's utilization as the autoscaler does, which sees no expendable pod.
func (s *Scanner) isWithinThreshold(n *state.Node, status *nodeStatus) bool {
	if status.expendablePods == 0 {
		return s.loop.IsWithinThreshold(&n.Node)
	}
	seen := n.Node
	for _, p := range n.BoundPods {
		if s.config.Settings.Options.IsExpendable(&p.Pod) {
			seen.Pods = seen.Pods.Without(&p.Placement)
		}
	}
	return s.loop.IsWithinThreshold(&seen)
}

func (s *Scanner) categoryOf(n *state.Node, status *nodeStatus) category {
	switch {
	case n.IsStarting:
		return starting
	case n.IsToBeDeleted:
		return deleting
	case !s.config.Settings.ScaleDown || !s.isWithinThreshold(n, status):
		return busy
	case status.workloadPods == 0:
		return idle
	case status.blockingPods == 0:
		return drainable
	}
	return blocked
}

// recategorize follows a change of a node's pods or taints. A node that stays busy or blocked needs no scan itself,
// but its free room may matter to the pods of a drainable one.
func (s *Scanner) recategorize(n *state.Node, status *nodeStatus) {
	before := status.category
	s.setCategory(n, status, s.categoryOf(n, status))
	staysNeeded := status.category == before && (before == busy || before == blocked)
	if !staysNeeded {
		s.markNode(n)
	} else if s.drainableNodes > 0 {
		s.markForScaleDown(n.Group)
	}
}

func (s *Scanner) setCategory(n *state.Node, status *nodeStatus, next category) {
	if status.category == next {
		return
	}
	if status.category == drainable {
		s.drainableNodes--
	}
	if next == drainable {
		s.drainableNodes++
	}
	byCategory := &s.statusOf(n.Group).byCategory
	byCategory[status.category].Delete(n)
	if next != starting && next != busy {
		byCategory[next].Insert(n)
	}
	status.category = next
}
