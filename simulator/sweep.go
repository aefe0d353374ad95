package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// maxRuns is the limit on the combinations of one sweep.
const maxRuns = 10_000

// SweepOptions say what to sweep.
type SweepOptions struct {
	// Options apply to each run, except that Out is the sweep's directory, and Progress receives one line for each run.
	// Engine must be empty or virtual.
	Options
	// Vary holds each variable with its values, as NAME=A,B,C.
	Vary []string
	// JSON makes Run print the content of sweep.json, in place of a table.
	JSON bool
}

// Sweep is a scenario that has been read and checked with every combination of some variables' values.
type Sweep struct {
	options SweepOptions
	loader  scenario.Loader
	// varied holds the variables' names, in the order of Vary.
	varied []string
	// combinations holds the variables' values for each run. The last variable changes fastest.
	combinations []map[string]string
}

// NewSweep loads and checks the scenario with every combination of values, and starts nothing. It returns as soon as
// ctx ends.
func NewSweep(ctx context.Context, options SweepOptions) (*Sweep, error) {
	return interrupt.Run(ctx, 0, func() (*Sweep, error) { return newSweep(ctx, options) })
}

func newSweep(ctx context.Context, options SweepOptions) (*Sweep, error) {
	options.Engine = cmp.Or(options.Engine, report.Virtual)
	if options.Engine != report.Virtual {
		return nil, fmt.Errorf("a sweep runs on the virtual engine, and not on %q", options.Engine)
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	s := &Sweep{options: options}
	if err := s.expandCombinations(); err != nil {
		return nil, err
	}
	// The simulations are not kept, since thousands of them would not fit in memory.
	var first *Simulation
	for _, combination := range s.combinations {
		simulation, err := s.load(combination)
		if err != nil {
			return nil, fmt.Errorf("with %s: %w", report.Setting(s.varied, combination), err)
		}
		if first == nil {
			first = simulation
		}
		if ctx.Err() != nil {
			return nil, interrupt.ErrInterrupted
		}
	}
	return s, s.checkAllAreUsed(first.scenario)
}

// expandCombinations parses options.Vary, and sets s.combinations to the Cartesian product of the values.
func (s *Sweep) expandCombinations() error {
	if len(s.options.Vary) == 0 {
		return errors.New("give at least one --vary NAME=A,B,C")
	}
	s.combinations = []map[string]string{{}}
	for _, given := range s.options.Vary {
		name, list, _ := strings.Cut(given, "=")
		values := strings.Split(list, ",")
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
		_, isFixed := s.options.Vars[name]
		switch {
		case name == "" || slices.Contains(values, ""):
			return fmt.Errorf("--vary %.60s: want NAME=A,B,C, with no value left empty", given)
		case isFixed || slices.Contains(s.varied, name):
			return fmt.Errorf("--vary %s: the variable is given twice; list all its values in one --vary", name)
		case len(s.combinations)*len(values) > maxRuns:
			return fmt.Errorf("--vary %s takes the sweep to %d runs, and the limit is %d; give fewer values",
				name, len(s.combinations)*len(values), maxRuns)
		case sets.New(values...).Len() < len(values):
			return fmt.Errorf("--vary %s: a value is given twice", name)
		}
		var combined []map[string]string
		for _, combination := range s.combinations {
			for _, value := range values {
				combined = append(combined, labels.Merge(combination, labels.Set{name: value}))
			}
		}
		s.varied = append(s.varied, name)
		s.combinations = combined
	}
	return nil
}

// checkAllAreUsed rejects a varied variable that no file refers to. It is probably misspelt, and would give the same
// run again and again.
func (s *Sweep) checkAllAreUsed(first *scenario.Scenario) error {
	for _, name := range s.varied {
		if !s.loader.Uses(s.options.Scenario, labels.Merge(s.options.Vars, s.combinations[0]), name) {
			return fmt.Errorf("--vary %s: %s and its files do not use ${%[1]s}; the scenario's vars are %[3]s",
				name, first.Path, cmp.Or(strings.Join(slices.Sorted(maps.Keys(first.Vars)), ", "), "none"))
		}
	}
	return nil
}

// load loads the scenario with one combination of values. The simulation prints no progress.
func (s *Sweep) load(combination map[string]string) (*Simulation, error) {
	options := s.options.Options
	options.Vars = labels.Merge(options.Vars, combination)
	options.Progress = nil
	return load(&s.loader, options)
}

// Run simulates the combinations, as many at a time as there are cores, and writes the result to w. It returns nil only
// if at least one of them has passed.
func (s *Sweep) Run(ctx context.Context, w io.Writer) error {
	out, err := s.prepareOutput()
	if err != nil {
		return err
	}
	runs, err := s.runAll(ctx, out)
	if err != nil {
		return err
	}
	result := report.NewSweep(cmp.Or(s.options.Name, s.options.Scenario), s.varied, runs)
	files, err := interrupt.Run(ctx, 0, result.Render)
	if err == nil {
		err = files.Write(out)
	}
	if err != nil {
		return err
	}
	text, err := result.JSON()
	if !s.options.JSON {
		text = fmt.Appendf(nil, "%sThe chart and each run's report.json are in %s\n", result.Summary(), out)
	}
	if err == nil {
		_, err = w.Write(text)
	}
	if err == nil && result.Best == nil {
		return errors.New("no run passed")
	}
	return err
}

// prepareOutput clears the output directory of an earlier sweep's files, or creates a new one if none is named.
func (s *Sweep) prepareOutput() (string, error) {
	if s.options.Out == "" {
		return os.MkdirTemp(".", "quotamark-sweep-")
	}
	return s.options.Out, outdir.PrepareForSweep(s.options.Out)
}

// runAll runs every combination in parallel, and returns the results in the order of s.combinations. It stops at the
// first error, but a run that fails is not an error.
func (s *Sweep) runAll(parent context.Context, out string) ([]*report.SweepRun, error) {
	runs := make([]*report.SweepRun, len(s.combinations))
	done := 0
	var printing sync.Mutex
	workers, ctx := errgroup.WithContext(parent)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(runs) && ctx.Err() == nil; i++ {
		workers.Go(func() error {
			run, err := s.runOne(ctx, i, out)
			if err != nil {
				return err
			}
			runs[i] = run
			printing.Lock()
			defer printing.Unlock()
			done++
			// A closed terminal must not end the sweep.
			_, _ = fmt.Fprintf(s.options.Progress, "%d of %d: %s\n",
				done, len(runs), report.Setting(s.varied, runs[i].Vars))
			return nil
		})
	}
	err := workers.Wait()
	if parent.Err() != nil {
		return nil, fmt.Errorf("interrupted after %d of %d runs, whose reports are in %s", done, len(runs), out)
	}
	return runs, err
}

// runOne runs combination i, and writes its report.json into the directory run-N under out, where N is i+1.
func (s *Sweep) runOne(ctx context.Context, i int, out string) (*report.SweepRun, error) {
	o, err := interrupt.Run(ctx, 0, func() (outcome, error) {
		simulation, err := s.load(s.combinations[i])
		if err != nil {
			return outcome{}, err
		}
		// A run that has failed is a result like any other.
		result, err := simulation.simulate(ctx, out)
		if result == nil || ctx.Err() != nil {
			return outcome{}, cmp.Or(err, ctx.Err())
		}
		result.SweepRun = i + 1
		files, err := result.RenderJSON()
		return outcome{report: result, files: files}, err
	})
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(out, fmt.Sprint("run-", i+1))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	return report.SweepRunOf(i+1, s.combinations[i], o.report), o.files.Write(dir)
}
