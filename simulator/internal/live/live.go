// Package live is the engine that plays a scenario on a real control plane, by the wall clock.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

const pollPeriod = 200 * time.Millisecond

// Config says what to start.
type Config struct {
	Scenario *scenario.Scenario
	Settings autoscaler.Settings
	// Autoscaler is the path of a cluster-autoscaler, or empty for the built-in loop.
	Autoscaler string
	CompiledIn bool
	// Kubeconfig names an existing cluster, to use in place of the embedded one.
	Kubeconfig string
	// Keep is set if the cluster stays up after the last step.
	Keep bool
	// Empty leaves out the provider, the autoscaler and the auditor, for a user who brings their own.
	Empty    bool
	Progress io.Writer
}

// Cluster is a control plane with nodes, a provider, an autoscaler and an auditor. It implements runner.Cluster.
type Cluster struct {
	Config
	clock    clock.Clock
	capacity hollowhost.Capacity
	out      string
	recorder *recorder.Recorder

	// life ends, with the cause, when a part of the cluster dies.
	life    context.Context
	started bool
	// undo holds what Stop must do, last first.
	undo []func() error

	sandbox *process.Sandbox
	connection
	platform *controllers.Platform
	auditor  *auditor.Auditor
	server   *server.Server
	applier  *applier.Applier
	// defined holds the custom kinds that the run has defined, since the cluster lacked them.
	defined []platforms.Kind

	sampling     sync.WaitGroup
	stopSampling context.CancelFunc
}

// New checks that the scenario can run here, and starts nothing.
func New(config Config) (*Cluster, error) {
	c := &Cluster{Config: config, clock: clock.RealClock{}, capacity: hollowhost.Measure()}
	if config.Kubeconfig != "" {
		return c, c.useExisting()
	}
	return c, c.checkMemory()
}

// Run starts everything and then calls steps, whose context ends if a part of the
// cluster dies. The logs go into the directory out. The caller must call Stop.
func (c *Cluster) Run(
	parent context.Context, out string, to *recorder.Recorder, steps func(context.Context) error,
) error {
	c.out, c.recorder, c.started = out, to, false
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	if c.sandbox, err = process.NewSandbox(executable, filepath.Join(out, outdir.Logs)); err != nil {
		return err
	}
	// What has started outlives an interrupt, so that it can be stopped in order.
	life, end := context.WithCancelCause(context.WithoutCancel(parent))
	c.life = life
	c.undo = append(c.undo, c.sandbox.Close)
	ctx, abort := context.WithCancelCause(life)
	defer abort(nil)
	defer context.AfterFunc(parent, func() { abort(interrupt.ErrInterrupted) })()

	if err = c.start(ctx, end); err == nil {
		c.started = true
		err = steps(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// start waits no longer than ctx lasts, and what it starts runs as long as life does.
func (c *Cluster) start(ctx context.Context, end context.CancelCauseFunc) error {
	err := c.startControlPlane(ctx)
	c.onStop(func() { end(nil) })
	if err != nil {
		return err
	}
	go func() {
		select {
		case err := <-c.sandbox.Died():
			end(err)
		case <-c.life.Done():
		}
	}()
	// An interrupt must also end the waits of what is still starting.
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	parts := []func(context.Context) error{
		c.startPlatform, c.startNodeHosts, c.startAuditor, c.watchGrants, c.startProvider, c.awaitControllers,
		c.startAutoscaler,
	}
	if c.Empty {
		parts = append(parts[:2], c.awaitControllers)
	}
	for _, start := range parts {
		if err := start(c.life); err != nil {
			return err
		}
	}
	return nil
}

// Hold keeps a started cluster running until ctx ends, or a part of it dies.
func (c *Cluster) Hold(ctx context.Context) error {
	if !c.started {
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	default:
	}
	kubeconfig := cmp.Or(c.Kubeconfig, filepath.Join(c.out, outdir.Kubeconfig))
	c.print("\nThe cluster stays up until you press Ctrl-C:\n  export KUBECONFIG=" + kubeconfig + "\n")
	select {
	case <-ctx.Done():
		return nil
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

func (c *Cluster) onStop(stop func()) {
	c.undo = append(c.undo, func() error {
		stop()
		return nil
	})
}

// Stop leaves no process or temporary file behind.
func (c *Cluster) Stop() (err error) {
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo())
	}
	c.undo = nil
	return err
}

func (c *Cluster) record(event recorder.Event) { c.recorder.Record(c.Now(), event) }

func (c *Cluster) warn(text string) { c.record(recorder.Warning(text)) }

func (c *Cluster) badInput(text string) { c.record(recorder.BadInput(text)) }

func (c *Cluster) target() support.Target {
	return support.Target{Engine: support.Live, RealAutoscaler: c.Autoscaler != ""}
}

func (c *Cluster) say(format string, args ...any) {
	c.record(recorder.Progress(fmt.Sprintf(format, args...)))
}

func (c *Cluster) print(text string) {
	_, _ = io.WriteString(c.Progress, text) // a closed terminal must not end the run
}

func (c *Cluster) uses(backend string) bool {
	return c.Empty || slices.ContainsFunc(c.Scenario.Config.Specs(), func(spec *nodegroup.Spec) bool {
		return spec.Backend == backend
	})
}
