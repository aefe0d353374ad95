package report

import (
	"maps"
	"slices"
)

// The long series of a report share pointBudget points equally, within the bounds for one series.
const (
	pointBudget     = 60_000
	minSeriesPoints = 100
	maxSeriesPoints = 2000
)

// Thinned returns a copy of the report in which long series are downsampled to equal intervals. A series of GPUs keeps
// each interval's mean, so that its area stays its GPU-hours, and any other keeps the peak. The copy shares unchanged
// data with the original.
func (r *Report) Thinned() *Report {
	r = new(*r)
	r.Groups = copies(r.Groups)
	r.Tenants = copies(r.Tenants)
	r.Pending = maps.Clone(r.Pending)
	means, peaks := []*Series{&r.GPUs}, []*Series{}
	for _, g := range r.Groups {
		peaks = append(peaks, &g.Nodes)
	}
	for _, t := range r.Tenants {
		means = append(means, &t.GPUs)
		t.Limits = copies(t.Limits)
		for _, l := range t.Limits {
			peaks = append(peaks, &l.Used, &l.Footprint)
		}
	}
	long := slices.DeleteFunc(slices.Concat(means, peaks), func(s *Series) bool { return len(*s) <= minSeriesPoints })
	points := min(max(pointBudget/(len(long)+len(r.Pending)+1), minSeriesPoints), maxSeriesPoints)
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

// copies returns pointers to shallow copies of the values.
func copies[T any](values []*T) []*T {
	copied := make([]*T, len(values))
	for i, value := range values {
		copied[i] = new(*value)
	}
	return copied
}

// thinned downsamples a series to the mean or the peak of each of so many equal intervals, and adds its last value at
// end. It returns a series that is short enough as it is.
func (s Series) thinned(end float64, points int, byMean bool) (thin Series) {
	if len(s) <= points {
		return s
	}
	width := end / float64(points)
	next := 0    // the first point that no interval has consumed
	value := 0.0 // the value just before that point
	for i := range points {
		from, to := float64(i)*width, float64(i+1)*width
		peak := value
		area := 0.0
		at := from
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
