package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	// Vars gives values for ${NAME}, and overrides the scenario's own vars.
	Vars map[string]string
	// Out is the directory for the report, the logs and the kubeconfig. If it is empty, a new one is created in the
	// working directory.
	Out string
	// Engine is live, which is the default, or virtual.
	Engine string
	// Autoscaler is the path of a cluster-autoscaler. Left empty, the built-in loop runs.
	Autoscaler string
	// AutoscalerFlags are added to the scenario's, and override them.
	AutoscalerFlags []string
	// CompiledIn runs that cluster-autoscaler with --cloud-provider=quotamark, in place of externalgrpc.
	CompiledIn bool
	// Kueue is the path of Kueue's manager, and KueueCRDs the folder of its CRDs. Left empty, Kueue is simulated.
	Kueue, KueueCRDs string
	// Kubeconfig names an existing cluster, to use in place of the embedded one.
	Kubeconfig string
	// NoGuard turns the guard off. The auditor stays on.
	NoGuard bool
	// Keep leaves the cluster running after the last step, until the context ends.
	Keep bool
	// Seed decides the order of ties, and all else that is random in the simulator itself.
	Seed uint64
	// Strict fails a run in which anything is not simulated, or a warning is about bad input.
	Strict bool
	// Progress receives the progress lines and the summary. If it is nil, they are discarded.
	Progress io.Writer
}

// scenarioName returns what reports call the scenario. A path such as "." names nothing, so it is made absolute.
func (o *Options) scenarioName() string {
	folder := filepath.Base(strings.TrimSuffix(o.Scenario, "scenario.yaml"))
	if absolute, err := filepath.Abs(o.Scenario); err == nil && (folder == "." || folder == "..") {
		return cmp.Or(o.Name, absolute)
	}
	return cmp.Or(o.Name, o.Scenario)
}

// Simulation is a scenario that has been read and checked.
type Simulation struct {
	options  Options
	scenario *scenario.Scenario
	// warnings describe likely mistakes in the files, found before the autoscaler's flags were replaced.
	warnings []string
	// unplayed lists the flags and the features of traces that are not simulated. The engine adds its own findings as
	// it applies each object.
	unplayed []support.Finding
	settings autoscaler.Settings
	cluster  engine
	// interruptGrace is how long an interrupted run in virtual time may take to build its report.
	interruptGrace time.Duration
	// stopWhenGoalIsLost ends the run, with no report, as soon as it is sure to miss a goal.
	stopWhenGoalIsLost bool
}

// New reads the scenario and every file that it names, and starts nothing.
func New(options Options) (*Simulation, error) { return load(&scenario.Loader{}, options) }

// load implements New. The runs of a sweep share one loader, so that each trace is parsed only once.
func load(loader *scenario.Loader, options Options) (*Simulation, error) {
	if err := options.checkEngine(); err != nil {
		return nil, err
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	loaded, err := loader.Load(options.Scenario, options.Vars, options.Seed)
	if err != nil {
		return nil, err
	}
	s := &Simulation{options: options, scenario: loaded, interruptGrace: time.Second}
	if err := s.addAutoscalerFlags(); err != nil {
		return nil, err
	}
	config := s.scenario.Config
	s.warnings = config.Warnings()
	s.unplayed = append(s.droppedFlags(), s.changedPriorities()...)
	s.checkQueues()
	// A Configuration among the manifests is checked when a step applies it.
	if config.KueueConfig != "" {
		s.unplayed = append(s.unplayed, s.target().CheckKueueConfiguration(config.Kueue)...)
	}

	settings, ignored, err := runner.SettingsOf(s.scenario)
	if err != nil {
		return nil, err
	}
	s.settings = settings
	s.settings.Seed = options.Seed
	if options.NoGuard {
		config.Unguarded = true
	}
	s.unplayed = slices.Concat(s.unplayed, s.ignoredFlags(ignored), s.traceFindings())
	s.unplayed = append(s.unplayed, s.scenario.Scheduler.Findings(s.target())...)
	s.cluster, err = s.newEngine()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// addAutoscalerFlags checks the flags of the options, and appends them to the scenario's.
func (s *Simulation) addAutoscalerFlags() error {
	flags := s.options.AutoscalerFlags
	for _, flag := range flags {
		if !strings.HasPrefix(flag, "-") {
			return fmt.Errorf("--autoscaler-flag: want a flag such as --scan-interval=5s, got %q", flag)
		}
	}
	if _, _, err := autoscaler.ParseFlags(true, flags); err != nil {
		return fmt.Errorf("--autoscaler-flag: %w", err)
	}
	s.scenario.AutoscalerFlags = slices.Concat(s.scenario.AutoscalerFlags, flags)
	return nil
}

// ErrForeignFile is wrapped by the error for an output directory in which a run would overwrite a file that Quotamark
// did not write. The directory is then unchanged.
var ErrForeignFile = outdir.ErrForeignFile

// ErrEmptyWindow is wrapped by the error of a run that has ended before its window. It has no report.
var ErrEmptyWindow = errors.New("the window is outside the run")

// Run simulates the scenario once and writes the report. It returns nil only if the run passed, and leaves no process
// or temporary file behind. It sends the process's klog output to a file in the report's directory.
func (s *Simulation) Run(ctx context.Context) error {
	isLive := s.options.Engine != report.Virtual
	writes := outdir.Run{Report: true, Kubeconfig: isLive && s.options.Kubeconfig == "", ComponentLogs: isLive}
	out, closeLog, err := prepareOutput(s.options.Out, writes)
	if err != nil {
		return err
	}
	defer closeLog()

	// An interrupted virtual run is abandoned after a grace period. A live run never is: it watches its context
	// throughout, and has processes that must be stopped in order.
	abandon := ctx
	if isLive {
		abandon = context.WithoutCancel(ctx)
	}
	done, runErr := interrupt.Run(abandon, s.interruptGrace, func() (outcome, error) {
		result, failure := s.simulate(ctx, out)
		if result == nil {
			return outcome{}, failure
		}
		files, err := result.Render()
		return outcome{report: result, files: files}, errors.Join(failure, err)
	})
	if done.files != nil {
		if err := done.files.Write(out); err != nil {
			runErr = errors.Join(runErr, err)
		} else {
			const format = "\n%s%s\nThe report and the logs are in %s\n"
			s.print(format, done.report.Summary(), done.report.Verdict(), out)
		}
	}
	if s.options.Keep {
		runErr = errors.Join(runErr, s.cluster.Hold(ctx))
	}
	return errors.Join(runErr, s.cluster.Stop())
}

// outcome is a run's report, and the files that hold it.
type outcome struct {
	report *report.Report
	files  report.Files
}

// simulate starts the cluster, runs the steps and builds the report, which it does not write. A run that fails returns
// both its report and the reason. The report is nil only if none could be built.
func (s *Simulation) simulate(ctx context.Context, out string) (*report.Report, error) {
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
	steps := &runner.Runner{
		Scenario: s.scenario, Settings: s.settings, Cluster: s.cluster, Recorder: events,
		StopWhenGoalIsLost: s.stopWhenGoalIsLost,
	}
	failure := s.cluster.Run(ctx, out, events, steps.Run)
	events.Silence()
	if errors.Is(failure, runner.ErrGoalLost) {
		return nil, failure
	}
	return s.buildReport(events, failure)
}

// buildReport completes the recorder's report with the goals, the settings and the verdict. failure is the error of the
// steps, if any. The returned error is why the run failed.
func (s *Simulation) buildReport(events *recorder.Recorder, failure error) (*report.Report, error) {
	result, err := events.Report(s.cluster.Now())
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	if w := result.Window; w != nil && failure == nil && w.From >= result.Seconds {
		return nil, fmt.Errorf("%w; %w", s.scenario.Errorf("window.from", "the run has ended after %s",
			report.Duration(result.Seconds)), ErrEmptyWindow)
	} else if w != nil && failure == nil && w.To > result.Seconds {
		result.Warnings = append(result.Warnings, "the run has ended before window.to, so less time is counted")
	}
	s.cluster.Describe(result)
	result.Seed = s.options.Seed
	result.Goals = runner.EvaluateGoals(s.scenario.Goals, result)
	if failure == nil {
		failure = s.checkResult(result)
	}
	result.AutoscalerFlags = s.settings.Flags
	result.Timers = s.scenario.TimersInUse()
	result.Scenario = s.options.scenarioName()
	result.Guard = !s.scenario.Config.Unguarded && !s.scenario.Config.Enforcement().Observe
	result.Passed = failure == nil
	if failure != nil {
		result.Failure = failure.Error()
	}
	return result, failure
}

// checkResult returns why a run failed although all its steps passed: a violation, a missed goal or, under Strict,
// anything not simulated or a warning about bad input. It returns nil if the run passed.
func (s *Simulation) checkResult(result *report.Report) error {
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
