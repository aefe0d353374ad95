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
	"time"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Options say what to run, and how.
type Options struct {
	// Scenario is a scenario file, or a directory that holds scenario.yaml.
	Scenario string
	// Name is what the report calls the scenario. The default is its path.
	Name string
	// Vars fills ${NAME}, over the scenario's own vars.
	Vars map[string]string
	// Out is the directory for the report, the logs and the kubeconfig. Left empty,
	// a new one is made in the working directory.
	Out string
	// Engine is live, which is the default, or virtual.
	Engine string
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
	// Strict fails a run in which anything is not simulated, or a warning is about bad input.
	Strict bool
	// Progress takes the progress lines and the summary.
	Progress io.Writer
}

// Simulation is a scenario that has been read and checked.
type Simulation struct {
	options  Options
	scenario *scenario.Scenario
	// warnings are about the configuration as it was written.
	warnings []string
	// unplayed holds what is not simulated of the flags and the traces. The engine checks each object that it applies.
	unplayed []support.Finding
	settings autoscaler.Settings
	cluster  engine
}

// New reads the scenario and every file that it names, and starts nothing.
func New(options Options) (*Simulation, error) { return load(&scenario.Loader{}, options) }

func load(loader *scenario.Loader, options Options) (*Simulation, error) {
	if err := options.checkEngine(); err != nil {
		return nil, err
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	s := &Simulation{options: options}
	var err error
	if s.scenario, err = loader.Load(options.Scenario, options.Vars); err != nil {
		return nil, err
	}
	// The autoscaler and the guard must agree. The configuration's other flags are for another cluster.
	config := s.scenario.Config
	followed, _ := caoptions.Parse(config.AutoscalerFlags) // checked when it was loaded
	s.warnings, s.unplayed = append(config.Warnings(), s.missingQueues()...), s.droppedFlags()
	config.AutoscalerFlags = append(followed.Flags(), s.scenario.AutoscalerFlags...)
	settings, ignored, err := autoscaler.ParseFlags(s.scenario.HasStockTimers(), config.AutoscalerFlags)
	if err != nil {
		return nil, s.scenario.Errorf("autoscalerFlags", "%v", err)
	}
	for _, group := range config.NodeGroups {
		if boot := group.BootTime.Duration; boot > 0 && boot >= settings.ProvisionTime {
			return nil, s.scenario.Errorf("autoscalerFlags", "the autoscaler gives a node up after %s, and group %s "+
				"boots in %s; raise --max-node-provision-time in the scenario",
				settings.ProvisionTime, group.Name, boot)
		}
	}
	s.settings, config.Unguarded = settings, config.Unguarded || options.NoGuard
	s.unplayed = slices.Concat(s.unplayed, s.ignoredFlags(ignored), s.unplayedInTraces())
	if s.cluster, err = s.newEngine(); err != nil {
		return nil, err
	}
	return s, nil
}

// ErrForeignFile is wrapped by the error for an output directory that has a file in the way which Quotamark did not
// write. Nothing has been changed then.
var ErrForeignFile = outdir.ErrForeignFile

// interruptGrace is how long an interrupted run in virtual time may take to make its report.
const interruptGrace = time.Second

// Run plays the scenario once and writes the report. It returns nil only if the
// run passed, and leaves no process or temporary file behind. It sends the
// process's klog output to a file in the report's directory.
func (s *Simulation) Run(ctx context.Context) error {
	isLive := s.options.Engine != report.Virtual
	writes := outdir.Run{Report: true, Kubeconfig: isLive && s.options.Kubeconfig == "", ComponentLogs: isLive}
	out, closeLog, err := makeOut(s.options.Out, writes)
	if err != nil {
		return err
	}
	defer closeLog()

	// A live run watches its context throughout, and has processes that must be stopped in order.
	abandon := ctx
	if isLive {
		abandon = context.WithoutCancel(ctx)
	}
	outcome, verdict := interrupt.Run(abandon, interruptGrace, func() (o outcome, verdict error) {
		if o.report, verdict = s.play(ctx, out); o.report == nil {
			return o, verdict
		}
		var err error
		o.files, err = o.report.Render()
		return o, errors.Join(verdict, err)
	})
	if outcome.files != nil {
		if err := outcome.files.Write(out); err != nil {
			verdict = errors.Join(verdict, err)
		} else {
			const format = "\n%s%s\nThe report and the logs are in %s\n"
			s.print(format, outcome.report.Summary(), outcome.report.Verdict(), out)
		}
	}
	if s.options.Keep {
		verdict = errors.Join(verdict, s.cluster.Hold(ctx))
	}
	return errors.Join(verdict, s.cluster.Stop())
}

// outcome is a run's report, and the files that hold it.
type outcome struct {
	report *report.Report
	files  report.Files
}

// play returns why the run failed, and its report unless none could be made.
func (s *Simulation) play(ctx context.Context, out string) (*report.Report, error) {
	events := recorder.New(s.options.Progress, s.scenario.Config, s.scenario.RunTime)
	if description := strings.TrimSpace(s.scenario.Description); description != "" {
		s.print("%s\n\n", description)
	}
	for _, warning := range slices.Concat(s.scenario.Warnings, s.warnings, s.scenario.Config.Warnings()) {
		events.Record(s.cluster.Now(), recorder.BadInput(warning))
	}
	events.Record(s.cluster.Now(), recorder.Unplayed(s.unplayed))
	for _, note := range s.scenario.Notes {
		events.Record(s.cluster.Now(), recorder.Warning(note))
	}
	for _, file := range s.scenario.SkippedFiles {
		events.Record(s.cluster.Now(), recorder.Skipped(file+": it holds no Kubernetes object"))
	}
	steps := &runner.Runner{Scenario: s.scenario, Settings: s.settings, Cluster: s.cluster, Recorder: events}
	failure := s.cluster.Run(ctx, out, events, steps.Run)
	events.Silence()
	return s.conclude(events, failure)
}

// makeOut readies the output directory, or a new one if none is named, and sends the log there.
func makeOut(out string, writes outdir.Run) (_ string, closeLog func(), err error) {
	if out == "" {
		if out, err = os.MkdirTemp(".", "quotamark-run-"); err != nil {
			return "", nil, err
		}
	}
	if err := writes.Ready(out); err != nil {
		return "", nil, err
	}
	closeLog, err = logTo(filepath.Join(out, outdir.ProviderLog))
	return out, closeLog, err
}

func (s *Simulation) conclude(events *recorder.Recorder, failure error) (*report.Report, error) {
	result, err := events.Report(s.cluster.Now())
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	result.Goals = runner.Judge(s.scenario.Goals, result)
	if failure == nil {
		failure = s.failureIn(result)
	}
	s.cluster.Describe(result)
	result.AutoscalerFlags, result.Timers = s.settings.Flags, s.scenario.TimersInUse()
	result.Scenario = cmp.Or(s.options.Name, s.options.Scenario)
	result.Guard = !s.scenario.Config.Unguarded
	result.Passed = failure == nil
	if failure != nil {
		result.Failure = failure.Error()
	}
	return result, failure
}

// failureIn returns nil if a run whose steps have held has passed.
func (s *Simulation) failureIn(result *report.Report) error {
	if len(result.Violations) > 0 {
		return fmt.Errorf("the auditor found a violation: %s", result.Violations[0].Message)
	}
	for _, goal := range result.Goals {
		if !goal.Met {
			return fmt.Errorf("a goal was %s", goal)
		}
	}
	if s.options.Strict {
		return support.StrictError(result.Unplayed, result.BadInput)
	}
	return nil
}

func (s *Simulation) print(format string, args ...any) {
	_, _ = fmt.Fprintf(s.options.Progress, format, args...) // a closed terminal must not end the run
}
