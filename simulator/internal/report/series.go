package report

import (
	"math"
	"slices"
	"sort"
)

// Series is a value over time, as pairs of seconds and value. Each value holds
// until the next pair.
type Series [][2]float64

// Set notes the value from the given time on.
func (s *Series) Set(at, value float64) {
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

// Hours is the area under the series up to a time, in value-hours.
func (s Series) Hours(end float64) (area float64) {
	for i, point := range s {
		until := end
		if i+1 < len(s) {
			until = s[i+1][0]
		}
		area += point[1] * max(until-point[0], 0)
	}
	return area / 3600
}

// Round keeps hundredths of a second.
func Round(seconds float64) float64 { return math.Round(seconds*100) / 100 }

// WaitsOf sums up waits that are given in seconds.
func WaitsOf(seconds []float64) Waits {
	if len(seconds) == 0 {
		return Waits{}
	}
	sorted := slices.Sorted(slices.Values(seconds))
	w := Waits{Pods: len(sorted)}
	for percent := 0; percent <= 100; percent += 5 {
		rank := (percent*len(sorted) + 99) / 100
		w.Percentiles = append(w.Percentiles, Round(sorted[max(rank-1, 0)]))
	}
	w.Median, w.P95, w.Max = w.Percentiles[10], w.Percentiles[19], w.Percentiles[20]
	return w
}
