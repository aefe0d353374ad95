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

// maxRuns is the most combinations that one sweep has.
const maxRuns = 10_000

// SweepOptions say what to sweep.
type SweepOptions struct {
	// Options are each run's, but Out is the sweep's directory, and Progress takes a line for each run.
	// Engine must be empty or virtual.
	Options
	// Vary holds each variable with its values, as NAME=A,B,C.
	Vary []string
	// JSON makes the result that of sweep.json, in place of a table.
	JSON bool
}

// Sweep is a scenario that has been read and checked with every combination of some variables' values.
type Sweep struct {
	options SweepOptions
	loader  scenario.Loader
	varied  []string
	// settings holds the combinations. The last variable changes fastest.
	settings []map[string]string
}

// NewSweep starts nothing.
func NewSweep(ctx context.Context, options SweepOptions) (*Sweep, error) {
	return interrupt.Run(ctx, 0, func() (*Sweep, error) { return newSweep(ctx, options) })
}

func newSweep(ctx context.Context, options SweepOptions) (*Sweep, error) {
	if options.Engine = cmp.Or(options.Engine, report.Virtual); options.Engine != report.Virtual {
		return nil, fmt.Errorf("a sweep runs on the virtual engine, and not on %q", options.Engine)
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	s := &Sweep{options: options}
	if err := s.combine(); err != nil {
		return nil, err
	}
	// The simulations are not kept, since thousands of them would not fit in memory.
	var first *Simulation
	for _, setting := range s.settings {
		simulation, err := s.load(setting)
		if err != nil {
			return nil, fmt.Errorf("with %s: %w", report.Setting(s.varied, setting), err)
		}
		if first = cmp.Or(first, simulation); ctx.Err() != nil {
			return nil, interrupt.ErrInterrupted
		}
	}
	return s, s.checkAllAreUsed(first.scenario)
}

func (s *Sweep) combine() error {
	if len(s.options.Vary) == 0 {
		return errors.New("give at least one --vary NAME=A,B,C")
	}
	s.settings = []map[string]string{{}}
	for _, given := range s.options.Vary {
		name, list, _ := strings.Cut(given, "=")
		values := strings.Split(list, ",")
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
		switch _, isFixed := s.options.Vars[name]; {
		case name == "" || slices.Contains(values, ""):
			return fmt.Errorf("--vary %.60s: want NAME=A,B,C, with no value left empty", given)
		case isFixed || slices.Contains(s.varied, name):
			return fmt.Errorf("--vary %s: the variable is given twice; list all its values in one --vary", name)
		case len(s.settings)*len(values) > maxRuns:
			return fmt.Errorf("--vary %s takes the sweep to %d runs, and the limit is %d; give fewer values",
				name, len(s.settings)*len(values), maxRuns)
		case sets.New(values...).Len() < len(values):
			return fmt.Errorf("--vary %s: a value is given twice", name)
		}
		var combined []map[string]string
		for _, setting := range s.settings {
			for _, value := range values {
				combined = append(combined, labels.Merge(setting, labels.Set{name: value}))
			}
		}
		s.varied, s.settings = append(s.varied, name), combined
	}
	return nil
}

// checkAllAreUsed finds a misspelt name, which would give the same run again and again.
func (s *Sweep) checkAllAreUsed(first *scenario.Scenario) error {
	for _, name := range s.varied {
		if !s.loader.Uses(s.options.Scenario, labels.Merge(s.options.Vars, s.settings[0]), name) {
			return fmt.Errorf("--vary %s: %s and its files do not use ${%[1]s}; the scenario's vars are %[3]s",
				name, first.Path, cmp.Or(strings.Join(slices.Sorted(maps.Keys(first.Vars)), ", "), "none"))
		}
	}
	return nil
}

func (s *Sweep) load(setting map[string]string) (*Simulation, error) {
	options := s.options.Options
	options.Vars, options.Progress = labels.Merge(options.Vars, setting), nil
	return load(&s.loader, options)
}

// Run plays the combinations, as many at a time as there are cores, and writes the result to w.
// It returns nil only if one of them has passed.
func (s *Sweep) Run(ctx context.Context, w io.Writer) error {
	out, err := s.makeOut()
	if err != nil {
		return err
	}
	runs, err := s.playAll(ctx, out)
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

func (s *Sweep) makeOut() (string, error) {
	if s.options.Out == "" {
		return os.MkdirTemp(".", "quotamark-sweep-")
	}
	return s.options.Out, outdir.ReadyForSweep(s.options.Out)
}

func (s *Sweep) playAll(parent context.Context, out string) ([]*report.SweepRun, error) {
	runs, done := make([]*report.SweepRun, len(s.settings)), 0
	var printing sync.Mutex
	workers, ctx := errgroup.WithContext(parent)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(runs) && ctx.Err() == nil; i++ {
		workers.Go(func() (err error) {
			if runs[i], err = s.playOne(ctx, i, out); err != nil {
				return err
			}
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

func (s *Sweep) playOne(ctx context.Context, i int, out string) (*report.SweepRun, error) {
	o, err := interrupt.Run(ctx, 0, func() (o outcome, _ error) {
		simulation, err := s.load(s.settings[i])
		if err != nil {
			return o, err
		}
		// A run that has failed is a result like any other.
		if o.report, err = simulation.play(ctx, out); o.report == nil || ctx.Err() != nil {
			return o, cmp.Or(err, ctx.Err())
		}
		o.report.SweepRun = i + 1
		o.files, err = o.report.RenderJSON()
		return o, err
	})
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(out, fmt.Sprint("run-", i+1))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	return report.SweepRunOf(i+1, s.settings[i], o.report), o.files.Write(dir)
}
