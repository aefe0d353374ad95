package virtual

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// world is a scenario's files.
type world struct {
	groups []string
	// fields are the scenario's, with its steps.
	fields string
	// settings are the configuration's fields other than its groups.
	settings string
	files    map[string]string

	unguarded, exhaustive bool
}

func (w world) load(t testing.TB) (*Cluster, error) {
	t.Helper()
	files := map[string]string{
		"config.yaml": testjobs.Config(w.groups...) + w.settings, "scenario.yaml": testjobs.Scenario(w.fields),
	}
	maps.Copy(files, w.files)
	loaded, err := scenario.Load(testfiles.Write(t, files), nil)
	testcheck.NoError(t, err)
	loaded.Config.AutoscalerFlags, loaded.Config.Unguarded = loaded.AutoscalerFlags, w.unguarded
	settings, _, err := autoscaler.ParseFlags(loaded.HasStockTimers(), loaded.AutoscalerFlags)
	testcheck.NoError(t, err)
	wall := clocktesting.NewFakePassiveClock(time.Time{})
	return New(Config{Scenario: loaded, Settings: settings, WallClock: wall, exhaustive: w.exhaustive})
}

// try returns the report, and why the steps failed.
func (w world) try(t testing.TB) (*report.Report, error) {
	t.Helper()
	c, err := w.load(t)
	testcheck.NoError(t, err)
	events := recorder.New(io.Discard, c.config.Scenario.Config, c.config.Scenario.RunTime)
	steps := &runner.Runner{Scenario: c.config.Scenario, Settings: c.config.Settings, Cluster: c, Recorder: events}
	failure := c.Run(t.Context(), "", events, steps.Run)
	result, err := events.Report(c.Now())
	testcheck.NoError(t, err)
	return result, failure
}

func (w world) run(t testing.TB) *report.Report {
	t.Helper()
	result, err := w.try(t)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "violations", nil, result.Violations)
	return result
}

// waitsIn has each job's wait in seconds, or -1 if it never started.
func waitsIn(r *report.Report) map[string]float64 {
	waits := map[string]float64{}
	for _, wait := range r.LongestWaits {
		_, name, _ := strings.Cut(wait.Job, " ")
		if waits[name] = wait.Seconds; !wait.Started {
			waits[name] = -1
		}
	}
	return waits
}

func fixed(nodes int) string {
	return fmt.Sprintf("name: gpu, minSize: %d, maxSize: %[1]d, %s", nodes, testjobs.Node)
}

const (
	replayed = "steps: [{apply: [limits.yaml]}, {replay: {trace: jobs.csv}}]"
	queued   = "steps: [{apply: [limits.yaml]}, {replay: {trace: jobs.csv, queue: main}}]"
)

func traceOf(limits string, rows ...string) map[string]string {
	return map[string]string{
		"limits.yaml": limits,
		"jobs.csv":    "name,tenant,submit,duration,pods,gpus,priority\n" + strings.Join(rows, "\n"),
	}
}

func TestAJobPaysItsShareOfANodeThatBootsAndLingers(t *testing.T) {
	result := world{
		groups: []string{"name: gpu, maxSize: 9, price: 10, bootTime: 4m, " + testjobs.Node},
		fields: "timers: stock\n" + replayed,
		files:  traceOf(testjobs.Quota("a", 8), "one,a,0,1h,1,4,"),
	}.run(t)
	// The autoscaler's wait for more pods, and the boot.
	testcheck.Equal(t, "waits", map[string]float64{"one": 30 + 240}, waitsIn(result))
	testcheck.Equal(t, "the tenant's cost", 5, report.Round(result.Tenants[0].Cost))
	// The boot, the job, the scan that finds it unneeded, ten minutes, and the scan that deletes it.
	testcheck.Equal(t, "the node's cost", report.Round(10*(240+3600+10+600+10)/3600.0), report.Round(result.Cost))
	testcheck.Equal(t, "nodes at the end", 0, result.Groups[0].FinalNodes)
}

func TestAnUnderusedNodeGoesOnlyAfterItsRecheck(t *testing.T) {
	result := world{
		groups: []string{"name: gpu, maxSize: 9, " + testjobs.Node}, fields: "timers: stock\n" + replayed,
		files: traceOf("", "one,a,0,400,1,1,"),
	}.run(t)
	// It is first found kept at 40 s, and empty at the second recheck.
	testcheck.Equal(t, "nodes", report.Series{{0, 0}, {30, 1}, {40 + 2*300 + 600 + 10, 0}}, result.Groups[0].Nodes)
}

func TestWhoStartsWhen(t *testing.T) {
	strict := testjobs.Flavor + testjobs.Queue("a", 8, "queueingStrategy: StrictFIFO")
	cohort := testjobs.Flavor + testjobs.Queue("a", 8, "cohortName: c") + testjobs.Queue("b", 8, "cohortName: c")
	overtaking := []string{"first,a,0,100,1,4,", "large,a,1,100,1,8,", "small,a,2,10,1,4,"}
	for name, c := range map[string]struct {
		fields string
		files  map[string]string
		want   map[string]float64
	}{
		"an end comes before a start at the same instant": {
			replayed, traceOf(testjobs.Quota("a", 8), "x,a,0,100,1,8,", "y,a,100,0,1,8,", "z,a,100,5,1,8,"),
			map[string]float64{"x": 0, "y": 0, "z": 0},
		},
		"a quota lets a small job pass a large one": {
			replayed, traceOf(testjobs.Quota("a", 8), overtaking...),
			map[string]float64{"first": 0, "large": 99, "small": 0},
		},
		"StrictFIFO does not": {
			queued, traceOf(strict, overtaking...), map[string]float64{"first": 0, "large": 99, "small": 198},
		},
		"priority goes first among those that come together": {
			queued, traceOf(strict, "low,a,0,100,1,8,1", "high,a,0,100,1,8,2"),
			map[string]float64{"high": 0, "low": 100},
		},
		"jobs that are alike keep their turn among others": {
			queued, traceOf(cohort, "all,a,0,10,2,8,", "p,a,1,50,1,4,", "q,a,2,50,1,4,", "r,a,3,50,1,4,",
				"wide,a,4,50,1,8,", "s,a,5,50,1,4,", "t,a,6,50,1,4,"),
			map[string]float64{"all": 0, "p": 9, "q": 8, "r": 7, "s": 5, "wide": 56, "t": 54},
		},
		"a queue borrows, and its lender waits": {
			queued, traceOf(cohort, "x,a,0,100,2,8,", "y,b,10,5,1,1,"), map[string]float64{"x": 0, "y": 90},
		},
		"a gang holds no quota until it can have all": {
			replayed, traceOf(testjobs.Quota("a", 16), "x,a,0,100,1,8,", "gang,a,1,50,2,8,", "late,a,2,5,1,1,"),
			map[string]float64{"x": 0, "gang": 99, "late": 0},
		},
		"a trace's priority preempts nobody": {
			replayed, traceOf(testjobs.Quota("a", 99), "low,a,0,100,4,8,-1", "high,a,1,5,1,8,0"),
			map[string]float64{"low": 0, "high": 99},
		},
	} {
		result := world{groups: []string{fixed(4)}, fields: c.fields, files: c.files}.run(t)
		testcheck.Equal(t, name, c.want, waitsIn(result))
	}
}

func TestAJobThatCanNeverFitIsNamedWithTheReason(t *testing.T) {
	limits := testjobs.Flavor + testjobs.Queue("a", 32, "") + testjobs.Queue("b", 8, "") + testjobs.Quota("a", 16)
	result := world{
		groups: []string{"name: gpu, maxSize: 9, " + testjobs.Node}, fields: queued,
		files: traceOf(limits, "fine,b,0,5,1,1,", "wide,b,0,5,2,8,", "tall,a,0,5,1,12,", "over,a,1,5,1,8,",
			"lost,c,0,5,1,1,"),
	}.run(t)
	testcheck.Equal(t, "jobs that never started", 4, result.Jobs.NeverStarted)
	testcheck.Contains(t, "the summary", result.Summary(),
		"Job wide in b never started: queued: it needs 16 nvidia.com/gpu of flavor any, and cluster queue b can never",
		"Job tall in a never started: fits no group: it needs 12 nvidia.com/gpu, and a new node of group gpu has 8",
		"Job over in a never started: rejected at admission: exceeded quota: gpus, "+
			"requested: requests.nvidia.com/gpu=8",
		"Job lost in c never started: queued: metadata.labels[kueue.x-k8s.io/queue-name]: LocalQueue c/main does not")
}

func TestGPUsThatDoNotDivideEvenlyAddUp(t *testing.T) {
	for _, queue := range []string{"", "main"} {
		result := world{
			groups: []string{fixed(1)},
			fields: "steps: [{apply: [limits.yaml]}, " +
				"{replay: {trace: jobs.csv, totals: true, queue: '" + queue + "'}}]",
			files: traceOf(testjobs.Flavor+testjobs.Queue("a", 7, ""), "odd,a,0,1h,3,7,"),
		}.run(t)
		totals := result.Totals()
		testcheck.Equal(t, "GPU-hours", 7, report.Round(totals.GPUHours-totals.IdleGPUHours))
		testcheck.Equal(t, "pods", 3, result.Waits.Pods)
	}
}

func TestAStockOutMovesWorkAndAPreemptedGangStartsAgain(t *testing.T) {
	result := world{
		groups: []string{"name: a, maxSize: 9, " + testjobs.Node, "name: b, maxSize: 9, " + testjobs.Node},
		fields: `timers: short
steps:
- stockOut: {group: a, for: 1h}
- replay: {trace: jobs.csv}
- {at: 60s, preempt: {group: b, nodes: 1}}
- waitFor: jobs`,
		files: traceOf("", "gang,a,0,100,2,8,"),
	}.run(t)
	testcheck.Equal(t, "peak nodes of a and b",
		[2]int{0, 2}, [2]int{result.Groups[0].PeakNodes, result.Groups[1].PeakNodes})
	testcheck.Equal(t, "its end, a scan and its run time after the loss",
		161, result.Steps[3].At+result.Steps[3].Seconds)
}

func TestAWaitIsPutDownToAStockOutOnlyWhileThatHoldsItUp(t *testing.T) {
	const group = "maxSize: 9, bootTime: 4m, " + testjobs.Node
	w := world{
		groups: []string{"name: a, " + group}, files: traceOf("", "x,a,0,100,1,8,"),
		fields: "timers: stock\nsteps: [{stockOut: {group: a, for: 2h}}, {replay: {trace: jobs.csv}}]",
	}
	testcheck.Contains(t, "alone", w.run(t).Summary(), "stuck starting: group a is backed off: nodes did not start")
	w.groups = append(w.groups, "name: b, "+group)
	testcheck.Contains(t, "beside another group", w.run(t).Summary(), "x in a waited 4m30s: node on its way")
}

func TestANewPodAvoidsAnUnneededNode(t *testing.T) {
	result := world{
		groups: []string{"name: gpu, maxSize: 9, " + testjobs.Node},
		fields: "timers: short\nautoscalerFlags: [--scale-down-unneeded-time=1m]\n" + replayed,
		files:  traceOf("", "long,a,0,1000,1,4,", "short,a,0,10,1,8,", "next,a,30,500,1,4,"),
	}.run(t)
	testcheck.Equal(t, "nodes while both of the long jobs run", 1, result.Groups[0].Nodes.At(100))
}

func TestTheAuditorChecksVirtualGrants(t *testing.T) {
	queue := testjobs.Flavor + testjobs.Queue("a", 12, "")
	for tenant, w := range map[string]world{
		"namespace":    {fields: replayed, files: traceOf(testjobs.Quota("a", 12), "x,a,5,60,3,4,")},
		"clusterQueue": {fields: queued, files: traceOf(queue, "x,a,5,60,3,4,")},
	} {
		w.fields = strings.Replace(w.fields, "jobs.csv", "jobs.csv, gang: false", 1)
		w.groups = []string{"name: gpu, maxSize: 9, tenant: {" + tenant + ": a}, " + testjobs.Node}
		guarded := w.run(t)
		testcheck.Equal(t, tenant+": peak nodes", 1, guarded.PeakNodes)
		testcheck.Contains(t, tenant, guarded.Summary(),
			"Job x in a never started: quota ceiling", "2 of its 3 pods run")

		w.unguarded = true
		result, err := w.try(t)
		testcheck.NoError(t, err)
		testcheck.Contains(t, tenant+", unguarded", result.Summary(), "Violations:", map[string]string{
			"namespace": "past its limit of 12", "clusterQueue": "12 was left for nodes of 8",
		}[tenant])
	}
}

func TestAMonthLeavesASmallReport(t *testing.T) {
	mix := testjobs.Mix{
		Jobs: 5000, Tenants: testjobs.Teams(2), Span: 30 * 24 * time.Hour, MeanRun: 5 * time.Minute, Sizes: []int{1, 8},
	}
	result := world{
		groups: []string{"name: gpu, maxSize: 9, " + testjobs.Node},
		fields: "timers: short\nsteps: [{replay: {trace: jobs.csv}}]",
		files:  map[string]string{"jobs.csv": mix.CSV()},
	}.run(t)
	group := result.Groups[0]
	testcheck.Equal(t, "events, listed or not", group.Grants, len(result.Events)+result.EventsLeftOut)
	testcheck.Equal(t, "the peak of the nodes' series", float64(group.PeakNodes), group.Nodes.Peak())
	if group.Grants < 3000 || len(result.Events) > 1000 || len(group.Nodes) > 2001 {
		t.Errorf("got %d events and %d points for %d grants, want at most 1000 and 2001 for 3000 or more",
			len(result.Events), len(group.Nodes), group.Grants)
	}
}

// steppingClock moves on by a second whenever it is read.
type steppingClock struct{ now time.Time }

func (c *steppingClock) Now() time.Time { return c.now }

func (c *steppingClock) Since(then time.Time) time.Duration {
	c.now = c.now.Add(time.Second)
	return c.now.Sub(then)
}

func TestALongRunShowsProgressAndStopsOnAnInterrupt(t *testing.T) {
	mix := testjobs.Mix{Jobs: 2000, Tenants: []string{"a"}, Span: time.Hour, MeanRun: time.Minute, Sizes: []int{1}}
	c, err := world{
		groups: []string{fixed(9)}, fields: "steps: [{replay: {trace: jobs.csv}}]",
		files: map[string]string{"jobs.csv": mix.CSV()},
	}.load(t)
	testcheck.NoError(t, err)
	c.config.WallClock = &steppingClock{}
	ctx, cancel := context.WithCancel(t.Context())
	events := recorder.New(onText{"of 2000 replayed jobs have ended", cancel}, c.config.Scenario.Config, nil)
	steps := &runner.Runner{Scenario: c.config.Scenario, Settings: c.config.Settings, Cluster: c, Recorder: events}
	testcheck.Is(t, "the run", interrupt.ErrInterrupted, c.Run(ctx, "", events, steps.Run))
	if submitted := events.JobCounts().Replayed; submitted == 0 || submitted == 2000 {
		t.Errorf("got %d jobs before the interrupt, want some but not all", submitted)
	}
}

// onText is a writer that waits for a text.
type onText struct {
	text string
	do   func()
}

func (w onText) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(w.text)) {
		w.do()
	}
	return len(line), nil
}

func TestARunFailsAtTheLimitOnPods(t *testing.T) {
	c, err := world{
		groups: []string{fixed(1)}, fields: "steps: [{replay: {trace: jobs.csv, gang: false}}]",
		files: traceOf("", "first,a,0,1h,6,0,", "second,a,60,1h,6,0,"),
	}.load(t)
	testcheck.NoError(t, err)
	c.config.maxPods = 10
	events := recorder.New(io.Discard, c.config.Scenario.Config, nil)
	steps := &runner.Runner{Scenario: c.config.Scenario, Settings: c.config.Settings, Cluster: c, Recorder: events}
	testfiles.WantError(t, c.Run(t.Context(), "", events, steps.Run), "more than 10 pods at once")
	testcheck.Equal(t, "pods", 10, c.state.PodCount())
}

func TestAnEvictionCostsTheWorkSinceTheLastCheckpoint(t *testing.T) {
	for checkpoint, wantLost := range map[string]float64{"": 12, ", checkpoint: 1h": 4} {
		result := world{
			groups: []string{"name: gpu, maxSize: 1, bootTime: 5m, " + testjobs.Node},
			fields: "timers: short\nsteps: [{replay: {trace: jobs.csv" +
				checkpoint + "}}, {expect: {running: 1}, within: 1h}, " +
				"{wait: 90m}, {preempt: {group: gpu, nodes: 1}}]",
			files: traceOf("", "x,a,0,2h,1,8,"),
		}.run(t)
		testcheck.Equal(t, "restarts", 1, result.Jobs.Restarts)
		testcheck.Equal(t, "lost GPU-hours", wantLost, math.Round(result.Jobs.LostGPUHours))
		testcheck.Equal(t, "minutes of waiting for two nodes", 10, math.Round(result.Jobs.MaxWait/60))
	}
}
