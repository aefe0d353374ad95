package autoscaler

import (
	"slices"
	"time"
)

// recheck is the timer of an underused node that cannot be removed, because one of its pods may not be evicted or fits
// nowhere else. Cluster-autoscaler skips such a node for --unremovable-node-recheck-timeout, and so notices late that
// it could go.
type recheck struct {
	// at is when the node is next considered.
	at time.Time
	// staysUnremovable is set if each recheck would find the same for as long as the cluster does not change.
	staysUnremovable bool
	// needsScan is set if the node may be removable at that time, and so a scan has been asked for.
	needsScan bool
}

// recheckPeriod is a whole number of scan intervals, since a recheck happens in a scan.
func (s *scan) recheckPeriod() time.Duration {
	return roundUp(s.settings.RecheckTime, s.settings.ScanInterval)
}

// awaitsRecheck reports whether scale-down must skip a node in this scan, and otherwise clears its timer.
func (s *scan) awaitsRecheck(c *candidate) bool {
	at, period := c.recheck.at, s.recheckPeriod()
	// Views omit a node while nothing changes, so advance the timer past the rechecks since it was last listed.
	if c.recheck.staysUnremovable && at.Before(s.now) && period > 0 {
		at = at.Add(roundUp(s.now.Sub(at), period))
	}
	if !at.After(s.now) {
		delete(c.group.rechecks, c.Object.Name)
		return false
	}
	s.setRecheck(c, at, c.isEligible && slices.ContainsFunc(c.apiPods, s.settings.KeepsNode))
	return true
}

// markUnremovable starts the timer of a node whose removal has failed in the simulation.
func (s *scan) markUnremovable(c *candidate) {
	staysUnremovable := slices.ContainsFunc(c.apiPods, s.settings.KeepsNode) ||
		!slices.ContainsFunc(c.apiPods, s.isNewSystemPod)
	s.setRecheck(c, s.now.Add(s.recheckPeriod()), staysUnremovable)
}

// setRecheck stores a node's timer. If the node may be removable at its end, it asks for a scan then.
func (s *scan) setRecheck(c *candidate, at time.Time, staysUnremovable bool) {
	next := recheck{at, staysUnremovable, c.isEligible && !staysUnremovable}
	c.group.rechecks[c.Object.Name] = next
	if next.needsScan && next != c.recheck {
		s.postponed = append(s.postponed, Postpone{c.group.Name, c.Object.Name, next.at})
	}
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1) / unit * unit }
