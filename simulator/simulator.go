package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/loop"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Options say what to run, and how.
type Options struct {
	// Scenario is a scenario file, or a folder that holds scenario.yaml.
	Scenario string
	// Name is what the report calls the scenario. The default is its path.
	Name string
	// Vars fills ${NAME}, over the scenario's own vars.
	Vars map[string]string
	// Out is the folder for the report, the logs and the kubeconfig. Left empty,
	// a new one is made in the working folder.
	Out string
	// Autoscaler is the path of a cluster-autoscaler. Left empty, the built-in loop runs.
	Autoscaler string
	// CompiledIn runs it with --cloud-provider=quotamark, in place of externalgrpc.
	CompiledIn bool
	// Kubeconfig names an existing cluster, to use in place of the embedded one.
	Kubeconfig string
	// NoGuard turns the guard off. The auditor stays on.
	NoGuard bool
	// Keep holds the cluster up after the last step, until the context ends.
	Keep bool
	// Progress takes the progress lines and the summary.
	Progress io.Writer
}

// Simulation is a scenario that has been read and checked.
type Simulation struct {
	options  Options
	scenario *scenario.Scenario
	settings loop.Settings
	ignored  []string
	// warnings are about the configuration as it was written.
	warnings []string
	capacity hollowhost.Capacity
}

// New reads the scenario and every file that it names, and starts nothing.
func New(options Options) (*Simulation, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	s := &Simulation{options: options, capacity: hollowhost.Measure()}
	var err error
	if s.scenario, err = scenario.Load(options.Scenario, options.Vars); err != nil {
		return nil, err
	}
	// The autoscaler and the guard must agree. The configuration's other flags are for another cluster.
	config := s.scenario.Config
	followed, _ := caoptions.Parse(config.AutoscalerFlags) // checked when it was loaded
	s.warnings = config.Warnings()
	config.AutoscalerFlags = append(followed.Flags(), s.scenario.AutoscalerFlags...)
	if s.settings, s.ignored, err = loop.ParseFlags(config.AutoscalerFlags); err != nil {
		return nil, s.scenario.Errorf("autoscalerFlags", "%v", err)
	}
	if options.CompiledIn && options.Autoscaler == "" {
		return nil, errors.New("--compiled-in needs --autoscaler")
	}
	if options.Autoscaler != "" {
		if s.options.Autoscaler, err = autoscaler.Find(options.Autoscaler); err != nil {
			return nil, fmt.Errorf("--autoscaler: %w", err)
		}
	}
	if options.Kubeconfig != "" {
		err = s.useExisting()
	} else {
		err = s.checkMemory()
	}
	if err != nil {
		return nil, err
	}
	s.scenario.Config.Unguarded = s.scenario.Config.Unguarded || options.NoGuard
	return s, nil
}

var errInterrupted = errors.New("interrupted")

// Run plays the scenario once and writes the report. It returns nil only if the
// run passed, and leaves no process or temporary file behind. It sends the
// process's klog output to a file in the report's folder.
func (s *Simulation) Run(ctx context.Context) error {
	out, err := s.makeOut()
	if err != nil {
		return err
	}
	closeLog, err := logTo(filepath.Join(out, "logs", "provider.log"))
	if err != nil {
		return err
	}
	defer closeLog()

	r := &run{Simulation: s, out: out, recorder: recorder.New(s.options.Progress, s.scenario.Config)}
	if description := strings.TrimSpace(s.scenario.Description); description != "" {
		s.print("%s\n\n", description)
	}
	for _, warning := range slices.Concat(s.scenario.Warnings, s.warnings, s.scenario.Config.Warnings()) {
		r.recorder.Warn(warning)
	}
	failure := r.play(ctx)
	r.recorder.Silence()
	verdict := r.conclude(failure)
	if s.options.Keep && r.started && ctx.Err() == nil {
		s.print("\nThe cluster stays up until you press Ctrl-C:\n  export KUBECONFIG=%s\n", cmp.Or(s.options.Kubeconfig, filepath.Join(out, "kubeconfig")))
		select {
		case <-ctx.Done():
		case <-r.broken.Done():
			verdict = errors.Join(verdict, context.Cause(r.broken))
		}
	}
	return errors.Join(verdict, r.stop())
}

func (s *Simulation) makeOut() (string, error) {
	out := s.options.Out
	if out == "" {
		return os.MkdirTemp(".", "quotamark-run-")
	}
	// An old report must not pass for this run's.
	for _, name := range []string{"report.json", "report.html"} {
		if err := os.Remove(filepath.Join(out, name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return "", err
		}
	}
	return out, os.MkdirAll(out, 0o750)
}

// conclude writes and prints the report, and returns why the run failed.
func (r *run) conclude(failure error) error {
	result, err := r.recorder.Finish()
	if err != nil {
		return errors.Join(failure, err)
	}
	if failure == nil && len(result.Violations) > 0 {
		failure = fmt.Errorf("the auditor found a violation: %s", result.Violations[0].Message)
	}
	result.Scenario, result.Autoscaler, result.Guard = cmp.Or(r.options.Name, r.options.Scenario), r.autoscalerName(), !r.scenario.Config.Unguarded
	if result.Passed = failure == nil; !result.Passed {
		result.Failure = failure.Error()
	}
	if err := result.Write(r.out); err != nil {
		return errors.Join(failure, err)
	}
	r.print("\n%s%s\nThe report and the logs are in %s\n", result.Summary(), result.Verdict(), r.out)
	return failure
}

func (s *Simulation) autoscalerName() string {
	switch {
	case s.options.CompiledIn:
		return report.CompiledIn
	case s.options.Autoscaler != "":
		return report.ExternalGRPC
	}
	return report.Builtin
}

func (s *Simulation) print(format string, args ...any) {
	_, _ = fmt.Fprintf(s.options.Progress, format, args...) // a closed terminal must not end the run
}
