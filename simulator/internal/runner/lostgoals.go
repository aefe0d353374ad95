package runner

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// ErrGoalLost is wrapped by the error of a run that was stopped because it could no longer meet a goal.
var ErrGoalLost = errors.New("a goal can no longer be met")

// goalWatch finds out early that a run will miss a goal for job waits or for cost, of a namespace or of the whole run.
type goalWatch struct {
	// maxJobs holds the most jobs that each namespace will submit and, under "", the whole run. It is nil if that is
	// not known, because manifests submit jobs too.
	maxJobs map[string]int
	// interval is the time between two checks, each of which visits every job.
	interval time.Duration
	next     time.Time
}

func newGoalWatch(s *scenario.Scenario) *goalWatch {
	const checksPerTrace = 50
	w := &goalWatch{maxJobs: map[string]int{}, interval: 10 * time.Minute}
	for _, r := range s.Replays {
		if r == nil {
			continue
		}
		for i := range r.Jobs {
			w.maxJobs[r.Jobs[i].Namespace]++
			w.maxJobs[""]++
			w.interval = max(w.interval, r.Jobs[i].Submit/checksPerTrace)
		}
	}
	if slices.ContainsFunc(slices.Concat(s.Objects...), manifest.HoldsPods) {
		w.maxJobs = nil
	}
	return w
}

// checkGoals returns an error if the runner is to stop when a goal is lost, a check is due, and one is lost.
func (r *Runner) checkGoals() error {
	w, now := r.goalWatch, r.Cluster.Now()
	if w == nil || now.Before(w.next) {
		return nil
	}
	w.next = now.Add(w.interval)
	soFar := r.Recorder.SoFar(now)
	for i := range r.Scenario.Goals {
		goal := &r.Scenario.Goals[i]
		if figures := soFar[goal.Tenant]; figures != nil {
			if lost := w.lostBound(goal, figures); lost != nil {
				return fmt.Errorf("%w: %s", ErrGoalLost, lost.Bound())
			}
		}
	}
	return nil
}

// lostBound returns a bound of a goal that is missed however the run goes on, or nil.
func (w *goalWatch) lostBound(goal *scenario.Goal, figures *recorder.SoFar) *report.Goal {
	// A report rounds its waits.
	const margin = 0.01
	countAbove := func(limit float64) (count float64) {
		for _, wait := range figures.Waits {
			if wait > limit+margin {
				count++
			}
		}
		return count
	}
	maxJobs := math.Inf(1)
	if w.maxJobs != nil {
		maxJobs = float64(w.maxJobs[goal.Tenant])
	}
	for _, bound := range []struct {
		name   string
		limit  *float64
		isLost func(limit float64) bool
	}{
		{"maxWait", seconds(goal.MaxWait), func(limit float64) bool { return countAbove(limit) > 0 }},
		{"p95Wait", seconds(goal.P95Wait), func(limit float64) bool { return countAbove(limit) > maxJobs/20 }},
		{"meanWait", seconds(goal.MeanWait), func(limit float64) bool {
			return report.Total(figures.Waits) > (limit+margin)*maxJobs
		}},
		{"cost", goal.Cost, func(limit float64) bool { return figures.Cost > limit*(1+1e-9) }},
	} {
		if bound.limit != nil && bound.isLost(*bound.limit) {
			return &report.Goal{Tenant: goal.Tenant, Name: bound.name, Limit: *bound.limit}
		}
	}
	return nil
}
