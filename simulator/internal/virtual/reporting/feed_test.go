package reporting

import (
	"errors"
	"fmt"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

func TestAFeedDeliversInOrderAndAtTheTimeOfEachChange(t *testing.T) {
	for _, seconds := range []int{1, batchSize / 2, 2 * batchSize * maxBatches} {
		clock := clocktesting.NewFakeClock(time.Unix(0, 0))
		var want, got []string
		note := func(to *[]string, what string, at time.Time) { *to = append(*to, fmt.Sprint(what, " ", at.Unix())) }
		feed := NewFeed(clock, func(at time.Time, _ recorder.Event) { note(&got, "event", at) })
		feed.OnAdvance = func(now time.Time) { note(&got, "advance", now) }
		simulate := func() {
			for range seconds {
				clock.Step(time.Second)
				feed.Record(recorder.Progress(""))
				feed.Call(func() { note(&got, "call", feed.Now()) })
				for _, what := range []string{"advance", "event", "call"} {
					note(&want, what, clock.Now())
				}
			}
		}

		failure := errors.New("the run has failed")
		err := feed.RunBehind(func() error {
			simulate()
			feed.CatchUp()
			testcheck.Equal(t, "after CatchUp", want, got)
			simulate()
			return failure
		})
		testcheck.Is(t, "RunBehind", failure, err)
		testcheck.Equal(t, "after RunBehind", want, got)
		simulate()
		testcheck.Equal(t, "outside RunBehind, with no CatchUp", want, got)
	}
}
