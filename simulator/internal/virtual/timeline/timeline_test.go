package timeline

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestEventsFireByTimeThenPhaseThenOrder(t *testing.T) {
	clock := New()
	var fired []string
	after := func(delay time.Duration, phase Phase, name string) *Event {
		return clock.After(delay, phase, func() { fired = append(fired, fmt.Sprint(clock.Elapsed(), " ", name)) })
	}
	after(2*time.Second, Scan, "late")
	after(time.Second, Arrival, "first arrival")
	after(time.Second, Arrival, "second arrival")
	after(time.Second, Completion, "completion")
	after(time.Second, Scan, "scan")
	after(-time.Hour, Arrival, "overdue")
	clock.Cancel(after(time.Second, Scan, "cancelled"))
	clock.Cancel(nil)
	for clock.FireDue() {
		clock.Advance(Epoch.Add(time.Hour))
	}
	want := []string{"0s overdue", "1s scan", "1s completion", "1s first arrival", "1s second arrival", "2s late"}
	testcheck.Equal(t, "events", want, fired)
}

func TestAdvanceStopsAtTheFirstOfItsLimits(t *testing.T) {
	for name, c := range map[string]struct{ event, until, want time.Duration }{
		"the next event":        {time.Minute, time.Hour, time.Minute},
		"the given time":        {time.Hour, time.Minute, time.Minute},
		"the horizon":           {math.MaxInt64, Horizon + time.Hour, Horizon},
		"the present, at least": {time.Hour, -time.Minute, 0},
	} {
		clock := New()
		clock.After(c.event, Arrival, func() { t.Errorf("%s: Advance has fired an event", name) })
		clock.Advance(Epoch.Add(c.until))
		testcheck.Equal(t, name, c.want, clock.Since(Epoch))
	}
}
