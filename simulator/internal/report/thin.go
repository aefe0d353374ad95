package report

import (
	"maps"
	"slices"
)

// All series of a report share mostPoints, but each may have leastPoints, and none more than finestPoints.
const mostPoints, leastPoints, finestPoints = 60_000, 100, 2000

// Thinned returns the report of a long run in a small form, and shares memory with it.
// A series that has too many points gets one for each of some equal
// intervals. That is the mean for GPUs, so that their area stays their GPU-hours, and otherwise the peak.
func (r *Report) Thinned() *Report {
	r = new(*r)
	r.Groups, r.Tenants, r.Pending = copies(r.Groups), copies(r.Tenants), maps.Clone(r.Pending)
	means, peaks := []*Series{&r.GPUs}, []*Series{}
	for _, g := range r.Groups {
		peaks = append(peaks, &g.Nodes)
	}
	for _, t := range r.Tenants {
		means, t.Limits = append(means, &t.GPUs), copies(t.Limits)
		for _, l := range t.Limits {
			peaks = append(peaks, &l.Used, &l.Footprint)
		}
	}
	long := slices.DeleteFunc(slices.Concat(means, peaks), func(s *Series) bool { return len(*s) <= leastPoints })
	points := min(max(mostPoints/(len(long)+len(r.Pending)+1), leastPoints), finestPoints)
	for _, s := range means {
		*s = s.thinned(r.Seconds, points, true)
	}
	for _, s := range peaks {
		*s = s.thinned(r.Seconds, points, false)
	}
	for reason, s := range r.Pending {
		r.Pending[reason] = s.thinned(r.Seconds, points, false)
	}
	return r
}

func copies[T any](values []*T) []*T {
	copied := make([]*T, len(values))
	for i, value := range values {
		copied[i] = new(*value)
	}
	return copied
}

// thinned ends with the last value.
func (s Series) thinned(end float64, points int, byMean bool) (thin Series) {
	if len(s) <= points {
		return s
	}
	width, next, value := end/float64(points), 0, 0.0
	for i := range points {
		from, to := float64(i)*width, float64(i+1)*width
		peak, area, at := value, 0.0, from
		for ; next < len(s) && (s[next][0] < to || i == points-1); next++ {
			area += value * (s[next][0] - at)
			at, value = s[next][0], s[next][1]
			peak = max(peak, value)
		}
		if byMean {
			thin.Set(from, Round((area+value*(to-at))/width))
		} else {
			thin.Set(from, peak)
		}
	}
	thin.Set(end, value)
	return thin
}
