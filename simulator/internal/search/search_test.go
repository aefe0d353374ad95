package search

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestEightIndependentVariablesTakeFewTests(t *testing.T) {
	needs, highest := Point{0, 1, 17, 40, 63, 64, 125, 126}, Point{126, 126, 126, 126, 126, 126, 126, 126}
	var tests atomic.Int64
	got, err := Minimize(t.Context(), highest, func(_ context.Context, p Point) (bool, error) {
		tests.Add(1)
		for i := range p {
			if p[i] < needs[i] {
				return false, nil
			}
		}
		return true, nil
	})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the point", needs, got)
	testcheck.Equal(t, "fewer than 90 tests", true, tests.Load() < 90)
}

func TestNoCoordinateCanGoLowerHoweverNoisyTheTest(t *testing.T) {
	for seed := range uint64(200) {
		passes := func(p Point) bool {
			noise := rand.New(rand.NewPCG(seed, uint64(p[0]*10_000+p[1]*100+p[2]))).IntN(9)
			return p[0]+p[1]+noise > 40 && p[2]+noise > 12
		}
		got, err := Minimize(t.Context(), Point{30, 30, 30},
			func(_ context.Context, p Point) (bool, error) { return passes(p), nil })
		testcheck.NoError(t, err)
		testcheck.Equal(t, "it passes", true, passes(got))
		for i := range got {
			testcheck.Equal(t, "one step lower passes", false, got[i] > 0 && passes(got.with(i, got[i]-1)))
		}
	}
}

func TestASearchWhoseHighestPointFailsFindsNothing(t *testing.T) {
	_, err := Minimize(t.Context(), Point{3}, func(context.Context, Point) (bool, error) { return false, nil })
	testcheck.Is(t, "the error", ErrNonePasses, err)
}
