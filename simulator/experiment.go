package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

const (
	// DefaultSeeds is on how many seeds a sweep or a search tries a candidate.
	DefaultSeeds = 5
	maxSeeds     = 100
	// maxRuns is the limit on the combinations of one sweep.
	maxRuns = 10_000
)

// experiment runs one scenario many times in virtual time, for a sweep or a search. A candidate is a set of values for
// some variables. A trial is one run of it: with one seed, and one combination of the values of --over.
type experiment struct {
	options Options
	loader  scenario.Loader
	seeds   int
	over    []variable
	// cases holds the combinations of the values of over. With no --over, it has one that is empty.
	cases []map[string]string

	printing sync.Mutex
}

// newExperiment checks what a sweep and a search have in common. variables are those that a candidate sets.
func newExperiment(options Options, seeds int, over []string, variables []variable) (_ *experiment, err error) {
	options.Engine = cmp.Or(options.Engine, report.Virtual)
	if options.Engine != report.Virtual {
		return nil, fmt.Errorf("a sweep runs on the virtual engine, and not on %q", options.Engine)
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	e := &experiment{options: options, seeds: cmp.Or(seeds, DefaultSeeds)}
	if e.seeds < 1 || e.seeds > maxSeeds {
		return nil, fmt.Errorf("--seeds %d: want from 1 to %d", seeds, maxSeeds)
	}
	if e.over, err = parseAll("--over", over, parseList); err != nil {
		return nil, err
	}
	if err := checkRunCount(e.over); err != nil {
		return nil, err
	}
	e.cases = combine(e.over)
	return e, checkDistinct(options.Vars, slices.Concat(variables, e.over))
}

// load loads the scenario with some variables, and with the seed at an offset from the first. The simulation prints no
// progress.
func (e *experiment) load(vars map[string]string, seed int) (*Simulation, error) {
	options := e.options
	options.Vars = labels.Merge(options.Vars, vars)
	options.Seed += uint64(seed)
	options.Progress = nil
	simulation, err := load(&e.loader, options)
	if err != nil {
		return nil, fmt.Errorf("with %s: %w", report.Setting(slices.Sorted(maps.Keys(vars)), vars), err)
	}
	return simulation, nil
}

// trial says which run of a candidate to make.
type trial struct {
	candidate map[string]string
	// seed is an offset from the first, and over an index into the cases.
	seed, over int
}

// simulate runs a trial, and returns as soon as ctx ends. A run that fails is a result like any other. It calls
// prepare once the simulation is loaded. The report of a run that was stopped for a lost goal has only its failure.
func (e *experiment) simulate(ctx context.Context, t trial, prepare func(*Simulation) error) (*report.Report, error) {
	return interrupt.Run(ctx, 0, func() (*report.Report, error) {
		simulation, err := e.load(labels.Merge(t.candidate, e.cases[t.over]), t.seed)
		if err == nil {
			err = prepare(simulation)
		}
		if err != nil {
			return nil, err
		}
		result, err := simulation.simulate(ctx, "")
		switch {
		case errors.Is(err, runner.ErrGoalLost):
			return &report.Report{Failure: err.Error()}, nil
		case result == nil || ctx.Err() != nil:
			return nil, cmp.Or(err, ctx.Err())
		}
		return result, nil
	})
}

// resultOf returns the part of a trial's report that counts, under its candidate's number.
func (e *experiment) resultOf(number int, t trial, full *report.Report) *report.SweepRun {
	result := report.SweepRunOf(number, t.candidate, full)
	if !result.Passed {
		result.FailedWith = strings.TrimPrefix(e.describe(t), ", ")
	}
	return result
}

// describe names what tells a trial from the others of its candidate, such as ", TRACE=w2.csv, seed 3".
func (e *experiment) describe(t trial) (text string) {
	if len(e.over) > 0 {
		text = ", " + report.Setting(namesOf(e.over), e.cases[t.over])
	}
	if t.seed > 0 {
		text += fmt.Sprint(", seed ", e.options.Seed+uint64(t.seed))
	}
	return text
}

func (e *experiment) progressf(format string, args ...any) {
	e.printing.Lock()
	defer e.printing.Unlock()
	_, _ = fmt.Fprintf(e.options.Progress, format+"\n", args...) // a closed terminal must not end the work
}
