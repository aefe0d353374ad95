package kueue

import (
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAWorkloadWhosePodsAreNotReadyIsRetriedAndThenGivenUp(t *testing.T) {
	s := newScheduler(t, openQueue("a", reservedQuota("4")), func(c *Configuration) {
		c.WaitForPodsReady.BackoffLimit = new(int32(2))
	})
	outcomes, _ := submit(s, start, job("a", "1"))
	var deadlines []time.Duration
	for !s.NextDeadline().IsZero() {
		deadlines = append(deadlines, s.NextDeadline().Sub(start)/time.Minute)
		s.Schedule(s.NextDeadline())
	}
	testcheck.Equal(t, "minutes of evictions and retries", []time.Duration{30, 31, 61, 63, 93}, deadlines)
	testcheck.Contains(t, "why", s.WhyWaiting(outcomes[0].Workload), "deactivated", "no retry left")
}

func TestBlockAdmissionWaitsForThePodsOfTheLastWorkload(t *testing.T) {
	s := newScheduler(t, openQueue("a", reservedQuota("4")), func(c *Configuration) {
		c.WaitForPodsReady.BlockAdmission = true
	})
	outcomes, changes := submit(s, start, job("a", "1"), job("a", "1"))
	testcheck.Equal(t, "admitted at first", 1, len(changes.Admitted))
	s.SetReady(outcomes[0].Workload, true, start)
	testcheck.Equal(t, "admitted once the first is ready", 1, len(s.Schedule(start).Admitted))
}

func TestTheMaximumExecutionTimeEndsAWorkload(t *testing.T) {
	s := newScheduler(t, openQueue("a", reservedQuota("4")), nil)
	outcomes, _ := submit(s, start,
		job("a", "4", func(m *Member) { m.Meta.Labels[MaxExecTimeLabel] = "90" }), job("a", "4"))
	s.SetReady(outcomes[0].Workload, true, start)
	testcheck.Equal(t, "the deadline", 90*time.Second, s.NextDeadline().Sub(start))
	changes := s.Schedule(s.NextDeadline())
	testcheck.Equal(t, "the reason", MaximumExecutionTimeExceeded, changes.Evicted[0].Reason)
	testcheck.Equal(t, "the next is admitted", true, outcomes[1].Queue != nil)
}
