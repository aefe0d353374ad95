package autoscaler

import (
	"slices"
	"time"
)

// recheck is for an underused node that a pod has kept. Cluster-autoscaler leaves such a node alone for a while,
// and so notices late that the pod has gone.
type recheck struct {
	at time.Time
	// isKept is how the node was when it was last shown.
	isKept bool
}

// isLeftAlone keeps a node's recheck.
func (s *scan) isLeftAlone(g *group, n *node, last recheck, isUnderused bool) bool {
	// A recheck happens in a scan.
	period := roundUp(s.settings.RecheckTime, s.settings.ScanInterval)
	// It has been found kept at each recheck since it was last shown.
	if last.isKept && last.at.Before(s.now) && period > 0 {
		last.at = last.at.Add(roundUp(s.now.Sub(last.at), period))
	}
	next := recheck{last.at, isUnderused && slices.ContainsFunc(n.podsToMove(), BlocksScaleDown)}
	if next.isKept && !next.at.After(s.now) {
		next.at = s.now.Add(period)
	}
	if !next.at.After(s.now) {
		delete(s.rechecks[g.Name], n.Object.Name)
		return false
	}
	if s.rechecks[g.Name][n.Object.Name] = next; isUnderused && !next.isKept {
		s.postponed = append(s.postponed, Postpone{g.Name, n.Object.Name, next.at})
	}
	return true
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1) / unit * unit }
