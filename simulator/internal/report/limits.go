package report

import "slices"

// share returns the highest fraction of the quota that was ever taken. It is above 1 for a queue that has borrowed.
func (l *Limit) share() float64 {
	if l.Nominal.Peak() > 0 {
		return l.shareOf(l.Nominal)
	}
	return l.shareOf(l.Hard)
}

// shareOf returns the highest fraction of a bound that was ever taken: by the footprint if there is one, and otherwise
// by the pods' use.
func (l *Limit) shareOf(bound Series) (peak float64) {
	taken := l.Footprint
	if len(taken) == 0 {
		taken = l.Used
	}
	for _, point := range slices.Concat(taken, bound) {
		if limit := bound.At(point[0]); limit > 0 {
			peak = max(peak, taken.At(point[0])/limit)
		}
	}
	return peak
}

// limitsWorthShowing returns the limits that were used. A queue must list every resource that its pods request, so one
// of its quotas that came less than half as close as its tightest is taken to be such a formality.
func (t *Tenant) limitsWorthShowing() []*Limit {
	tightest := 0.0
	for _, l := range t.Limits {
		tightest = max(tightest, l.share())
	}
	return slices.DeleteFunc(slices.Clone(t.Limits), func(l *Limit) bool {
		return l.Used.Peak()+l.Footprint.Peak() == 0 || (len(l.Nominal) > 0 && l.share() < tightest/2)
	})
}

// describe returns the limit as text, with a queue's nominal quota first if it may borrow.
func (l *Limit) describe() string {
	if l.NominalQuota == "" || l.NominalQuota == l.Limit {
		return l.Limit
	}
	return l.NominalQuota + " (" + l.Limit + " with borrowing)"
}
