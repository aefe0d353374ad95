package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// SweepOptions say what to sweep.
type SweepOptions struct {
	// Options apply to each run, except that Out is the sweep's directory, Seed is the first seed, and Progress
	// receives one line for each run. Engine must be empty or virtual.
	Options
	// Vary holds each variable with its values, as NAME=A,B,C.
	Vary []string
	// Over is like Vary, for variables that are not to be chosen. A candidate must pass with each of their values.
	Over []string
	// Seeds is on how many seeds the leading candidates are run. The default is DefaultSeeds.
	Seeds int
	// Shard, as I/N, runs only one of N parts of the candidates, on the first seed.
	Shard string
	// JSON makes Run print the content of sweep.json, in place of a table.
	JSON bool
}

// Sweep is a scenario that has been read and checked with every combination of some variables' values.
type Sweep struct {
	*experiment
	// varied holds the variables' names, in the order of Vary.
	varied     []string
	candidates []*candidate
	isShard    bool
	isJSON     bool
	// out is the directory, once Run has prepared it.
	out string
}

// candidate is one combination of values, with the results of its trials.
type candidate struct {
	number int
	vars   map[string]string
	// isInShard is set if this process is to run it.
	isInShard bool
	// inputs holds, for each case of --over, a digest of all that decides a trial but its seed.
	inputs []string
	// results is indexed by the seed's offset, and then by the case. An entry is nil until that trial has run.
	results [][]*report.SweepRun
	// seedsTried is how many of the seeds count.
	seedsTried int
}

// NewSweep loads and checks the scenario with every combination of values, and starts nothing. It returns as soon as
// ctx ends.
func NewSweep(ctx context.Context, options SweepOptions) (*Sweep, error) {
	return interrupt.Run(ctx, 0, func() (*Sweep, error) { return newSweep(ctx, options) })
}

func newSweep(ctx context.Context, options SweepOptions) (*Sweep, error) {
	if len(options.Vary) == 0 {
		return nil, errors.New("give at least one --vary NAME=A,B,C")
	}
	variables, err := parseAll("--vary", options.Vary, parseList)
	if err != nil {
		return nil, err
	}
	e, err := newExperiment(options.Options, options.Seeds, options.Over, variables)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(variables, e.over)
	if err := checkRunCount(all); err != nil {
		return nil, err
	}
	shard, err := parseShard(options.Shard)
	if err != nil {
		return nil, err
	}
	s := &Sweep{experiment: e, varied: namesOf(variables), isShard: options.Shard != "", isJSON: options.JSON}
	for i, vars := range combine(variables) {
		c := &candidate{number: i + 1, vars: vars, isInShard: shard.has(i + 1)}
		if err := s.check(c); err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, interrupt.ErrInterrupted
		}
		s.candidates = append(s.candidates, c)
	}
	return s, e.checkMatter(all)
}

// check loads a candidate in each case. The simulations are not kept, since thousands would not fit in memory.
func (s *Sweep) check(c *candidate) error {
	for _, over := range s.cases {
		simulation, err := s.load(labels.Merge(c.vars, over), 0)
		if err != nil {
			return err
		}
		inputs, err := s.digestOf(simulation)
		if err != nil {
			return err
		}
		c.inputs = append(c.inputs, inputs)
	}
	for range s.seeds {
		c.results = append(c.results, make([]*report.SweepRun, len(s.cases)))
	}
	return nil
}

// Run simulates the combinations, as many at a time as there are cores, and writes the result to w. It skips the trials
// whose results the directory has. Unless it runs a shard, it returns nil only if at least one candidate has passed.
func (s *Sweep) Run(ctx context.Context, w io.Writer) (err error) {
	if s.out = s.options.Out; s.out == "" {
		s.out, err = os.MkdirTemp(".", "quotamark-sweep-")
	} else {
		err = s.resume()
	}
	if err != nil {
		return err
	}
	result, err := s.runAll(ctx)
	if err != nil {
		return err
	}
	if s.isShard {
		return s.print(w, result, "This is one shard. Run the sweep without --shard on all shards' run-* folders.")
	}
	files, err := interrupt.Run(ctx, 0, result.Render)
	if err == nil {
		err = files.Write(s.out)
	}
	if err == nil {
		err = s.print(w, result, "The chart and each run's report.json are in "+s.out)
	}
	if err == nil && result.Best == nil {
		return errors.New("no run passed")
	}
	return err
}

func (s *Sweep) print(w io.Writer, result *report.Sweep, lastLine string) error {
	text, err := result.JSON()
	if !s.isJSON {
		text = []byte(result.Summary() + lastLine + "\n")
	}
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// runAll runs each candidate on the first seed, and then the leading ones on the others. One that fails there makes
// room for another, so it goes on until all that lead have been tried on every seed.
func (s *Sweep) runAll(ctx context.Context) (*report.Sweep, error) {
	own := slices.DeleteFunc(slices.Clone(s.candidates), func(c *candidate) bool { return !c.isInShard })
	for next := own; ; {
		if err := s.runNextSeed(ctx, next); err != nil {
			return nil, err
		}
		runs := make([]*report.SweepRun, len(own))
		for i, c := range own {
			runs[i] = report.Combine(c.results[:c.seedsTried])
		}
		result := report.NewSweep(s.options.scenarioName(), s.varied, runs)
		result.Over = namesOf(s.over)
		next = nil
		for _, run := range result.Leaders() {
			if run.Seeds < s.seeds && !s.isShard {
				next = append(next, s.candidates[run.Number-1])
			}
		}
		if len(next) == 0 {
			return result, nil
		}
	}
}

// runNextSeed runs some candidates on one more seed each, in parallel. It stops at the first error, but a run that
// fails is not an error.
func (s *Sweep) runNextSeed(parent context.Context, candidates []*candidate) error {
	type work struct {
		candidate *candidate
		trial     trial
	}
	var missing []work
	for _, c := range candidates {
		for over, result := range c.results[c.seedsTried] {
			if result == nil {
				missing = append(missing, work{c, trial{c.vars, c.seedsTried, over}})
			}
		}
		c.seedsTried++
	}
	var done atomic.Int64
	workers, ctx := errgroup.WithContext(parent)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(missing) && ctx.Err() == nil; i++ {
		workers.Go(func() error {
			c, t := missing[i].candidate, missing[i].trial
			if err := s.runTrial(ctx, c, t); err != nil {
				return err
			}
			s.progressf("%d of %d: %s%s", done.Add(1), len(missing), report.Setting(s.varied, c.vars), s.describe(t))
			return nil
		})
	}
	err := workers.Wait()
	if parent.Err() != nil {
		const format = "interrupted after %d of %d runs; the same sweep with --out %s resumes"
		return fmt.Errorf(format, done.Load(), len(missing), s.out)
	}
	return err
}

// runTrial runs a trial and stores its result.
func (s *Sweep) runTrial(ctx context.Context, c *candidate, t trial) error {
	full, err := s.simulate(ctx, t, func(simulation *Simulation) error {
		inputs, err := s.digestOf(simulation)
		if err == nil && inputs != c.inputs[t.over] {
			err = fmt.Errorf("%s or one of its files has changed during the sweep", simulation.scenario.Path)
		}
		return err
	})
	if err != nil {
		return err
	}
	full.SweepRun = c.number
	c.results[t.seed][t.over] = s.resultOf(c.number, t, full)
	return s.store(ctx, c, t, full)
}
