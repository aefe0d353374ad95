// Package virtual is the engine that plays a scenario from an event queue, on a cluster in memory.
//
// It has no rule of its own: the guard, the built-in loop, Kueue's admission and placement decide, as in a live
// run. What it adds is bookkeeping, so that each of them is asked only when its answer may have changed, and
// is shown only the part of the cluster that bears on it.
package virtual

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Config says what to play.
type Config struct {
	Scenario *scenario.Scenario
	Settings autoscaler.Settings
	// WallClock only paces the progress lines, and dates the report.
	WallClock clock.PassiveClock

	// exhaustive scans the whole cluster at every tick. Tests hold the shortcuts to its answers.
	exhaustive bool
}

// Cluster implements runner.Cluster. It is not safe for concurrent use.
type Cluster struct {
	Config
	timeline
	recorder   *recorder.Recorder
	auditor    *auditor.Auditor
	progress   progress
	nextSample *event

	objects
	policy
	classes
	workloads
	queueing
	fleet
	scheduler
	scanner
	guard

	// hasClaims is set if the scenario has a volume claim, or a template of one.
	hasClaims bool
	// failure ends the run, once it has needed more than maxPods.
	failure error
	maxPods int
	// serial numbers whatever needs an order or a UID.
	serial uint64
	// unsettled is set while something has happened whose effects have not been played.
	unsettled bool
}

// New refuses a scenario that needs a real cluster.
func New(config Config) (*Cluster, error) {
	if err := checkPlayable(config.Scenario); err != nil {
		return nil, err
	}
	return &Cluster{
		Config:    config,
		timeline:  newTimeline(),
		objects:   newObjects(),
		policy:    newPolicy(),
		classes:   newClasses(),
		workloads: newWorkloads(),
		queueing:  newQueueing(config.Scenario),
		fleet:     newFleet(config.Scenario.Config.Specs(), config.Settings.Options),
		scheduler: newScheduler(),
		scanner:   newAutoscaler(config.Settings),
		guard:     newGuard(),
		maxPods:   scenario.MaxPods,
		hasClaims: slices.ContainsFunc(config.Scenario.AllObjects(), makesClaims),
	}, nil
}

// mostDetailLines keeps a month of grants off the terminal.
const mostDetailLines = 30

// Run starts the autoscaler and the auditor, and then calls steps.
func (c *Cluster) Run(ctx context.Context, _ string, to *recorder.Recorder, steps func(context.Context) error) error {
	c.recorder, c.progress.began = to, c.WallClock.Now()
	c.record(recorder.DetailLines(mostDetailLines))
	c.record(recorder.Progress("Playing in virtual time, with the built-in loop"))
	config := runner.AuditorConfig(c.specs(), c.Settings, to, c)
	config.Exact = true
	c.auditor = auditor.New(config)
	c.refreshPolicy()
	c.scan()
	return steps(ctx)
}

// Describe says in a report what has played the run.
func (c *Cluster) Describe(r *report.Report) {
	r.Engine, r.Autoscaler, r.Started = report.Virtual, report.Builtin, c.progress.began
}

// Hold has nothing to hold.
func (c *Cluster) Hold(context.Context) error { return nil }

// Stop has nothing to clean up.
func (c *Cluster) Stop() error { return nil }

// Sleep plays all that happens in the given time.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	end := c.Now().Add(max(d, 0))
	for {
		if err := c.Await(ctx, end); err != nil || !c.Now().Before(end) {
			return err
		}
	}
}

// Await plays what is left of the present instant or, with nothing left, the next one at which anything happens.
func (c *Cluster) Await(ctx context.Context, until time.Time) error {
	if ctx.Err() != nil {
		return interrupt.ErrInterrupted
	}
	if c.elapsed >= horizon && until.After(c.Now()) {
		return errors.New("the run has lasted 200 years, which is the limit; check its run times and its waits")
	}
	if !c.unsettled {
		c.advance(until)
		c.auditor.Judge(c.Now())
	}
	for {
		// Every job that ends or comes at an instant does so before any starts.
		for c.fireDue() {
			c.unsettled = true
		}
		if !c.unsettled {
			break
		}
		c.settle()
	}
	c.showProgress()
	return c.failure
}

// settle plays admission and scheduling, which take no time, and tells the recorder what has come of them.
func (c *Cluster) settle() {
	for c.unsettled {
		c.unsettled = false
		c.admitQueued()
		c.createPods()
		c.schedule()
		c.keepReservations()
	}
	c.publish()
}

func (c *Cluster) next() uint64 {
	c.serial++
	return c.serial
}

func uidOf(serial uint64) types.UID { return types.UID(strconv.FormatUint(serial, 10)) }

func (c *Cluster) record(event recorder.Event) { c.recorder.Record(c.Now(), event) }

// warn reports mistakes in the input.
func (c *Cluster) warn(texts ...string) {
	for _, text := range texts {
		c.record(recorder.BadInput(text))
	}
}

var target = support.Target{Engine: support.Virtual}

func (c *Cluster) countUnplayed(findings []support.Finding) {
	if len(findings) > 0 {
		c.record(recorder.Unplayed(findings))
	}
}
