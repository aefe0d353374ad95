package simulator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/search"
)

// OptimizeOptions say what to search for.
type OptimizeOptions struct {
	// Options apply to each run, except that Out is not used, Seed is the first seed, and Progress receives one line
	// for each candidate. Engine must be empty or virtual.
	Options
	// Minimize holds each variable with its range, as NAME=LOW:HIGH:STEP. An earlier variable is lowered first.
	Minimize []string
	// Over and Seeds are as in SweepOptions. A candidate must pass in every case, on every seed.
	Over  []string
	Seeds int
	// JSON makes Run print JSON, in place of text.
	JSON bool
}

// Optimization is a search for the lowest values of some variables that meet a scenario's goals.
type Optimization struct {
	*experiment
	variables []variable
	isJSON    bool

	// cores has room for one run on each core.
	cores *semaphore.Weighted
	runs  atomic.Int64
	// results holds what is known of each candidate that was tried, by its setting.
	results sync.Map
}

// NewOptimization loads and checks the scenario with the ends of each range, and starts nothing. It returns as soon as
// ctx ends.
func NewOptimization(ctx context.Context, options OptimizeOptions) (*Optimization, error) {
	return interrupt.Run(ctx, 0, func() (*Optimization, error) { return newOptimization(options) })
}

func newOptimization(options OptimizeOptions) (*Optimization, error) {
	if len(options.Minimize) == 0 {
		return nil, errors.New("give at least one --minimize NAME=LOW:HIGH:STEP")
	}
	variables, err := parseAll("--minimize", options.Minimize, parseRange)
	if err != nil {
		return nil, err
	}
	e, err := newExperiment(options.Options, options.Seeds, options.Over, variables)
	if err != nil {
		return nil, err
	}
	o := &Optimization{
		experiment: e, variables: variables, isJSON: options.JSON,
		cores: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))),
	}
	for _, over := range e.cases {
		simulation, err := e.load(labels.Merge(o.varsAt(o.highest()), over), 0)
		if err != nil {
			return nil, err
		}
		if s := simulation.scenario; len(s.Goals) == 0 {
			return nil, s.Errorf("goals", "optimize needs at least one goal to meet")
		}
	}
	return o, e.checkMatter(slices.Concat(variables, e.over))
}

// maxSteps is the limit on the values of one range.
const maxSteps = 1_000_000

// bound matches a whole number, with a unit such as Gi or m.
var bound = regexp.MustCompile(`^(\d{1,15})([A-Za-z]*)$`)

// parseRange parses NAME=LOW:HIGH:STEP.
func parseRange(flag, given string) (variable, error) {
	name, text, _ := strings.Cut(given, "=")
	v := variable{flag: flag, name: name}
	var numbers []int64
	var units []string
	for part := range strings.SplitSeq(text, ":") {
		if match := bound.FindStringSubmatch(strings.TrimSpace(part)); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 64)
			numbers, units = append(numbers, number), append(units, match[2])
		}
	}
	if name == "" || len(numbers) != 3 || strings.Count(text, ":") != 2 || len(slices.Compact(units)) > 1 {
		return v, fmt.Errorf("%s %.60s: want NAME=LOW:HIGH:STEP, in whole numbers with one unit or none", flag, given)
	}
	switch low, high, step := numbers[0], numbers[1], numbers[2]; {
	case low > high || step == 0:
		return v, v.errorf("the range %s is empty; want a low that is at most the high, and a step above 0", text)
	case (high-low)%step != 0:
		return v, v.errorf("the range %s is not whole steps; try a high of %d", text, high-(high-low)%step+step)
	case (high-low)/step >= maxSteps:
		return v, v.errorf("the range %s has more than %d values; give a larger step", text, maxSteps)
	}
	for value := numbers[0]; value <= numbers[1]; value += numbers[2] {
		v.values = append(v.values, strconv.FormatInt(value, 10)+units[0])
	}
	return v, nil
}

func (o *Optimization) highest() (point search.Point) {
	for _, v := range o.variables {
		point = append(point, len(v.values)-1)
	}
	return point
}

func (o *Optimization) varsAt(point search.Point) map[string]string {
	vars := map[string]string{}
	for i, v := range o.variables {
		vars[v.name] = v.values[point[i]]
	}
	return vars
}

func (o *Optimization) settingAt(point search.Point) string {
	return report.Setting(namesOf(o.variables), o.varsAt(point))
}

func (o *Optimization) resultAt(point search.Point) *report.SweepRun {
	result, _ := o.results.Load(o.settingAt(point))
	return result.(*report.SweepRun)
}

// Run searches, and writes the values that it has found to w. It fails if even the highest values miss a goal.
func (o *Optimization) Run(ctx context.Context, w io.Writer) error {
	point, err := search.Minimize(ctx, o.highest(), o.passes)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted after %s", display.Plural(int(o.runs.Load()), "run"))
	case errors.Is(err, search.ErrNonePasses):
		return fmt.Errorf("even the highest values fail: %s", o.resultAt(o.highest()).Outcome())
	case err != nil:
		return err
	}
	best := o.resultAt(point)
	for _, warning := range best.Warnings {
		o.progressf("warning: %s", warning)
	}
	found := report.Optimum{Vars: best.Vars, Runs: int(o.runs.Load()), Cost: best.Cost, Unplayed: best.Unplayed}
	text, err := json.MarshalIndent(found, "", "  ")
	if !o.isJSON {
		text = []byte(found.Summary(namesOf(o.variables)))
	}
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// passes reports whether a candidate passes all its trials. Most that fail do so in the first, so that runs alone.
func (o *Optimization) passes(ctx context.Context, point search.Point) (bool, error) {
	vars := o.varsAt(point)
	results := make([][]*report.SweepRun, o.seeds)
	var trials []trial
	for seed := range results {
		results[seed] = make([]*report.SweepRun, len(o.cases))
		for over := range o.cases {
			trials = append(trials, trial{vars, seed, over})
		}
	}
	failed, err := o.runUntilFailure(ctx, trials[:1], results)
	if failed == nil && err == nil {
		failed, err = o.runUntilFailure(ctx, trials[1:], results)
	}
	if err != nil {
		return false, err
	}
	result := failed
	if failed == nil {
		result = report.Combine(results)
	}
	o.results.Store(o.settingAt(point), result)
	o.progressf("%s: %s", o.settingAt(point), result.Outcome())
	return result.Passed, nil
}

// runUntilFailure runs trials in parallel, and puts their results in place. Once one has failed, it starts no more and
// returns that one's result.
func (o *Optimization) runUntilFailure(
	ctx context.Context, trials []trial, results [][]*report.SweepRun,
) (*report.SweepRun, error) {
	var failed atomic.Pointer[report.SweepRun]
	workers, ctx := errgroup.WithContext(ctx)
	for _, t := range trials {
		if err := o.cores.Acquire(ctx, 1); err != nil {
			return nil, cmp.Or(workers.Wait(), err)
		}
		workers.Go(func() error {
			defer o.cores.Release(1)
			if failed.Load() != nil {
				return nil
			}
			o.runs.Add(1)
			full, err := o.simulate(ctx, t, stopWhenGoalIsLost)
			if err != nil {
				return err
			}
			results[t.seed][t.over] = o.resultOf(0, t, full)
			if !full.Passed {
				failed.CompareAndSwap(nil, results[t.seed][t.over])
			}
			return nil
		})
	}
	err := workers.Wait()
	return failed.Load(), err
}

func stopWhenGoalIsLost(s *Simulation) error {
	s.stopWhenGoalIsLost = true
	return nil
}
