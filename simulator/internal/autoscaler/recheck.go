package autoscaler

import (
	"slices"
	"time"
)

// recheck is the timer of an underused node that cannot be removed, because one of its pods blocks scale-down.
// Cluster-autoscaler skips such a node for --unremovable-node-recheck-timeout, and so notices late that the pod is
// gone.
type recheck struct {
	// at is when the node is next considered.
	at time.Time
	// isBlocked says whether a pod blocked the node in the last scan that listed it.
	isBlocked bool
}

// updateRecheck starts, extends or clears a node's recheck timer, and reports whether scale-down must skip the node in
// this scan. If only the timer still protects the node, it asks for a scan at the timer's end.
func (s *scan) updateRecheck(g *group, n *node, last recheck, isUnderused bool) (skip bool) {
	// A recheck happens in a scan, so the period is a whole number of scan intervals.
	period := roundUp(s.settings.RecheckTime, s.settings.ScanInterval)
	// Views omit a node while nothing changes. It would have been found blocked at each recheck since it was last
	// listed, so advance the timer past those.
	if last.isBlocked && last.at.Before(s.now) && period > 0 {
		last.at = last.at.Add(roundUp(s.now.Sub(last.at), period))
	}
	next := recheck{at: last.at, isBlocked: isUnderused && slices.ContainsFunc(n.podsToMove(), BlocksScaleDown)}
	if next.isBlocked && !next.at.After(s.now) {
		next.at = s.now.Add(period)
	}
	if !next.at.After(s.now) {
		delete(s.rechecks[g.Name], n.Object.Name)
		return false
	}
	s.rechecks[g.Name][n.Object.Name] = next
	if isUnderused && !next.isBlocked {
		s.postponed = append(s.postponed, Postpone{g.Name, n.Object.Name, next.at})
	}
	return true
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1) / unit * unit }
