package report

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestTheLastColumnsPeakDoesNotLastUntilTheEnd(t *testing.T) {
	var busyAtFirst Series
	for i := range 2 * columns {
		busyAtFirst.Set(float64(i), float64(1+i%5))
	}
	busyAtFirst.Set(2*columns, 0)
	var drawn Series
	for _, point := range (chart{end: 1000 * columns}).pointsOf(busyAtFirst) {
		drawn = append(drawn, [2]float64{point.X, point.Y})
	}
	testcheck.Equal(t, "the peak, and the value halfway", [2]float64{5, 0},
		[2]float64{drawn.Peak(), drawn.At(500 * columns)})
}
