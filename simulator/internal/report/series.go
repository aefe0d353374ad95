package report

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// Series is a value over time, as pairs of seconds and value. Each value holds
// until the next pair.
type Series [][2]float64

// Set records the value from the given time on. Times must not decrease from one call to the next.
func (s *Series) Set(at, value float64) {
	// A value that is replaced at the same instant is dropped.
	if n := len(*s); n > 0 && (*s)[n-1][0] == Round(at) {
		*s = (*s)[:n-1]
	}
	if n := len(*s); n == 0 || (*s)[n-1][1] != value {
		*s = append(*s, [2]float64{Round(at), value})
	}
}

// At is the value at a time, and 0 before the first.
func (s Series) At(at float64) float64 {
	next := sort.Search(len(s), func(i int) bool { return s[i][0] > at })
	if next == 0 {
		return 0
	}
	return s[next-1][1]
}

// Peak is the highest value.
func (s Series) Peak() (peak float64) {
	for _, point := range s {
		peak = max(peak, point[1])
	}
	return peak
}

// Sum adds series up.
func Sum(series ...Series) (sum Series) {
	var changes Series
	for _, s := range series {
		last := 0.0
		for _, point := range s {
			changes = append(changes, [2]float64{point[0], point[1] - last})
			last = point[1]
		}
	}
	slices.SortStableFunc(changes, func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	total := 0.0
	for i, change := range changes {
		total += change[1]
		if i+1 == len(changes) || changes[i+1][0] > change[0] {
			sum.Set(change[0], Round(total))
		}
	}
	return sum
}

// Round rounds to two decimals, the precision of a report's times and series.
func Round(seconds float64) float64 { return math.Round(seconds*100) / 100 }

// percentileStep is the distance between two entries of Waits.Percentiles.
const percentileStep = 5

// WaitsOf returns the nearest-rank percentiles of waits that are given in seconds.
func WaitsOf(seconds []float64) Waits {
	if len(seconds) == 0 {
		return Waits{}
	}
	sorted := slices.Sorted(slices.Values(seconds))
	w := Waits{Pods: len(sorted)}
	for percent := 0; percent <= 100; percent += percentileStep {
		rank := (percent*len(sorted) + 99) / 100
		w.Percentiles = append(w.Percentiles, Round(sorted[max(rank-1, 0)]))
	}
	w.Median = w.Percentiles[50/percentileStep]
	w.P95 = w.Percentiles[95/percentileStep]
	w.Max = w.Percentiles[100/percentileStep]
	return w
}
