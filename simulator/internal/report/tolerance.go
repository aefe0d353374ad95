package report

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/display"
)

// Check compares one figure of a new run with that of a base run. For every figure, less is better.
type Check struct {
	Name string  `json:"name"`
	Base float64 `json:"base"`
	New  float64 `json:"new"`
	// Limit is the most that New may be.
	Limit  float64 `json:"limit"`
	Passed bool    `json:"passed"`

	format func(float64) string
}

func (c Check) String() string {
	text := fmt.Sprintf("%s went from %s to %s", c.Name, c.format(c.Base), c.format(c.New))
	if c.Base > 0 {
		text += fmt.Sprintf(" (%+.0f%%)", 100*(c.New-c.Base)/c.Base)
	}
	return text + ", and may be " + c.format(c.Limit)
}

// Judgement says whether a new run is within a tolerance of a base run.
type Judgement struct {
	// Tolerance is a fraction of each figure of the base.
	Tolerance float64 `json:"tolerance"`
	Passed    bool    `json:"passed"`
	// Failure says why the new run failed, if the base got further.
	Failure string  `json:"failure,omitempty"`
	Checks  []Check `json:"checks"`
}

// Regressions describes each way in which the new run is worse.
func (j *Judgement) Regressions() (lines []string) {
	if j.Failure != "" {
		lines = append(lines, "the new run failed: "+j.Failure)
	}
	for _, check := range j.Checks {
		if !check.Passed {
			lines = append(lines, check.String())
		}
	}
	return lines
}

// Verdict says in one line how the comparison went.
func (j *Judgement) Verdict() string {
	if j.Passed {
		return fmt.Sprintf("PASSED: each figure is within %g%% of the base, or its margin.", Round(100*j.Tolerance))
	}
	return fmt.Sprintf("FAILED: the new run has %s.", display.Plural(len(j.Regressions()), "regression"))
}

// waitMargin is the rise of a wait, in seconds, that passes whatever the tolerance. The waits of a live run vary by a
// few seconds, with the phase of the autoscaler's scans and of the scheduler's backoff.
const waitMargin = 5

// checkedFigure is a figure that a tolerance applies to.
type checkedFigure struct {
	name string
	// of returns nil for a run that lacks the figure.
	of func(*Report) *float64
	// margin is the rise that passes whatever the tolerance, so that noise does not fail a small figure.
	margin float64
	format func(float64) string
}

// checkedFigures returns the figures to compare with those of base. They are named as in goals.
func checkedFigures(base *Report, tolerance float64) []checkedFigure {
	jobWait := func(of func(Jobs) float64) func(*Report) *float64 {
		return func(r *Report) *float64 { return measuredIf(r.Jobs.Started() > 0, of(r.Jobs)) }
	}
	unfinishedWaits := func(r *Report) *float64 {
		return measuredIf(r.Jobs.Submitted > 0, float64(r.Jobs.NeverStarted+r.Jobs.Stalled))
	}
	podWait := func(r *Report) *float64 { return measuredIf(r.Waits.Pods > 0, r.Waits.P95) }
	waitingPods := func(r *Report) *float64 { return new(float64(r.Waits.NeverStarted)) }
	// A pod that admission rejects is in no other figure.
	fewerPods := func(r *Report) *float64 { return new(float64(max(base.Waits.Pods-r.Waits.Pods, 0))) }
	memory := func(r *Report) *float64 { return AsFloat(r.Stats().PeakMemoryBytes) }
	cost := func(r *Report) *float64 { return measuredIf(r.Cost > 0, r.Cost) }
	// The margin of the cost is what the base's nodes cost during the margin of a wait.
	costMargin := base.Cost * waitMargin / max(base.Seconds, waitMargin)
	return []checkedFigure{
		{"p95PodWait", podWait, waitMargin, Duration},
		{"podsNeverStarted", waitingPods, 0, wholeNumber},
		{"fewerPodsStarted", fewerPods, math.Floor(tolerance * float64(base.Waits.Pods)), wholeNumber},
		{"p95ScaleUp", func(r *Report) *float64 { return r.Stats().P95ScaleUpSeconds }, waitMargin, Duration},
		{"meanLoop", func(r *Report) *float64 { return r.Stats().MeanLoopSeconds }, 0.5, ShortDuration},
		{"p99Loop", func(r *Report) *float64 { return r.Stats().P99LoopSeconds }, 1, ShortDuration},
		{"autoscalerCPU", func(r *Report) *float64 { return r.Stats().CPUSeconds }, 2, Duration},
		{"autoscalerMemory", memory, 32 * mebibyte, Bytes},
		{"apiRequests", func(r *Report) *float64 { return AsFloat(r.Stats().APIRequests) }, 200, wholeNumber},
		{"meanWait", jobWait(func(j Jobs) float64 { return j.MeanWait }), waitMargin, Duration},
		{"p95Wait", jobWait(func(j Jobs) float64 { return j.P95Wait }), waitMargin, Duration},
		{"maxWait", jobWait(func(j Jobs) float64 { return j.MaxWait }), waitMargin, Duration},
		{"jobsNeverStarted", unfinishedWaits, 0, wholeNumber},
		{"cost", cost, costMargin, Amount},
	}
}

// measuredIf returns value if isMeasured is true, and otherwise nil.
func measuredIf(isMeasured bool, value float64) *float64 {
	if !isMeasured {
		return nil
	}
	return &value
}

// Judge checks each figure of a new run against that of a base run. It returns an error if the two cannot be compared:
// they are of different scenarios, the base was cut short, or only one of them has a figure.
func Judge(base, next Run, tolerance float64) (*Judgement, error) {
	if err := checkComparable(base, next); err != nil {
		return nil, err
	}
	j := &Judgement{Tolerance: tolerance, Checks: []Check{}}
	j.Failure = newFailure(base.Report, next.Report)
	var missing []string
	for _, figure := range checkedFigures(base.Report, tolerance) {
		before, after := figure.of(base.Report), figure.of(next.Report)
		switch {
		case before != nil && after != nil:
			limit := *before + max(tolerance**before, figure.margin)
			j.Checks = append(j.Checks, Check{figure.name, *before, *after, limit, *after <= limit, figure.format})
		case before != nil:
			missing = append(missing, figure.name)
		case after != nil:
			return nil, fmt.Errorf("both runs need the same figures, but %s has no %s", base.Name, figure.name)
		}
	}
	j.Passed = len(j.Regressions()) == 0
	// A run that failed, or started no job, lacks figures because it is worse.
	if len(missing) > 0 && j.Passed {
		const format = "both runs need the same figures, but %s has no %s"
		return nil, fmt.Errorf(format, next.Name, strings.Join(missing, ", "))
	}
	return j, nil
}

// newFailure says how the new run failed where the base did not, or returns "".
func newFailure(base, next *Report) string {
	if !next.Passed && (base.Passed || next.isCutShort() || len(next.Violations) > len(base.Violations)) {
		return strings.TrimPrefix(next.outcome(), "FAILED: ")
	}
	for _, goal := range next.Goals {
		wasMet := func(before Goal) bool { return before.Met && before.Bound() == goal.Bound() }
		if !goal.Met && slices.ContainsFunc(base.Goals, wasMet) {
			return "a goal was " + goal.String()
		}
	}
	return ""
}

// checkComparable returns why a tolerance cannot be applied to two runs, or nil.
func checkComparable(base, next Run) error {
	for _, run := range []Run{base, next} {
		if run.AutoscalerStats == nil {
			return fmt.Errorf("%s has no autoscalerStats; run the scenario again with this release", run.Name)
		}
		hasRealAutoscaler := run.Autoscaler == ExternalGRPC || run.Autoscaler == CompiledIn
		if hasRealAutoscaler && run.Stats().P99LoopSeconds == nil && !run.isCutShort() {
			return fmt.Errorf("%s has no p99Loop, because its autoscaler did not export its loop's duration", run.Name)
		}
	}
	if scenarioName(base.Scenario) != scenarioName(next.Scenario) {
		return fmt.Errorf("the runs are of different scenarios: %s ran %s, and %s ran %s",
			base.Name, base.Scenario, next.Name, next.Scenario)
	}
	if base.isCutShort() {
		return fmt.Errorf("%s did not finish its steps, so it cannot be the base: %s", base.Name, base.outcome())
	}
	for i := range min(len(base.Steps), len(next.Steps)) {
		if before, after := base.Steps[i].Name, next.Steps[i].Name; before != after {
			return fmt.Errorf("the runs are of different scenarios: step %d is %q in %s, and %q in %s",
				i+1, before, base.Name, after, next.Name)
		}
	}
	if len(next.Steps) != len(base.Steps) && !next.isCutShort() {
		return fmt.Errorf("the runs are of different scenarios: %s has %s, and %s has %d",
			base.Name, display.Plural(len(base.Steps), "step"), next.Name, len(next.Steps))
	}
	return nil
}

// isCutShort reports whether a run failed before or in one of its steps, as opposed to missing a goal at its end.
func (r *Report) isCutShort() bool {
	return !r.Passed && (len(r.Steps) == 0 || slices.ContainsFunc(r.Steps, func(s Step) bool { return !s.Passed }))
}

// scenarioName returns a scenario's file name without its folder, so that two checkouts agree. For scenario.yaml it is
// the name of the folder, by which that file can also be run.
func scenarioName(path string) string {
	if filepath.Base(path) == "scenario.yaml" {
		path = filepath.Dir(path)
	}
	return filepath.Base(path)
}
