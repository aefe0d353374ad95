package report

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func area(s Series, end float64) (sum float64) {
	for i, point := range s {
		until := end
		if i+1 < len(s) {
			until = s[i+1][0]
		}
		sum += point[1] * (until - point[0])
	}
	return sum
}

func TestALongRunKeepsItsPeaksAndItsGPUHoursInFewPoints(t *testing.T) {
	var long Series
	rng := rand.New(rand.NewPCG(1, 0))
	for at := range 100_000 {
		long.Set(float64(at), float64(rng.IntN(100)))
	}
	long.Set(99_999.5, 777)
	long.Set(99_999.6, 3)
	short := Series{{0, 1}, {7, 2}}
	r := New()
	r.Seconds, r.GPUs, r.Groups = 100_000, long, []*Group{{Nodes: long}, {Nodes: short}}
	thin := r.Thinned()

	nodes := thin.Groups[0].Nodes
	if len(nodes) > maxSeriesPoints+1 || len(thin.GPUs) > maxSeriesPoints+1 {
		t.Errorf("got %d and %d points, want at most %d", len(nodes), len(thin.GPUs), maxSeriesPoints+1)
	}
	testcheck.Equal(t, "the peak and the last value", [2]float64{777, 3}, [2]float64{nodes.Peak(), nodes.At(r.Seconds)})
	if want, got := area(long, r.Seconds), area(thin.GPUs, r.Seconds); math.Abs(got/want-1) > 1e-4 {
		t.Errorf("got %.0f GPU-seconds, want %.0f", got, want)
	}
	testcheck.Equal(t, "a short series", short, thin.Groups[1].Nodes)
	testcheck.Equal(t, "the points of the whole report", len(long), len(r.Groups[0].Nodes))
}
