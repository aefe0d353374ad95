// Package live is the engine that simulates a scenario on a real control plane, in wall-clock time. The control plane
// is either embedded, which means that the run starts it as child processes, or that of an existing cluster.
package live

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/live/process/clusterautoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// pollPeriod is how often the engine checks a condition that it cannot watch.
const pollPeriod = 200 * time.Millisecond

// Config says what to start.
type Config struct {
	Scenario *scenario.Scenario
	// Settings holds the autoscaler's flags and timers.
	Settings autoscaler.Settings
	// Autoscaler is the path of a cluster-autoscaler, or empty for the built-in loop.
	Autoscaler string
	// CompiledIn is set if that cluster-autoscaler has the provider linked in, and so does not call it over gRPC.
	CompiledIn bool
	// Kueue is the path of Kueue's manager, or empty for the simulated one. KueueCRDs is the folder of its CRDs.
	Kueue, KueueCRDs string
	// Executable is the program that is started as etcd, the kubelet and so on. The default is this process's own.
	Executable string
	// Kubeconfig names an existing cluster, to use in place of the embedded one.
	Kubeconfig string
	// Keep is set if the cluster stays up after the last step.
	Keep bool
	// Empty leaves out the provider, the autoscaler and the auditor, for a user who brings their own.
	Empty bool
	// Progress receives the messages for the user's terminal.
	Progress io.Writer
}

// Cluster is a control plane with nodes, a provider, an autoscaler and an auditor. It implements runner.Cluster.
type Cluster struct {
	Config
	clock clock.Clock
	// capacity is how many hollow kubelets fit in this machine's memory.
	capacity hollowhost.Capacity
	// out is the run's output directory.
	out      string
	recorder *recorder.Recorder

	// lifetime is the context of every component. It ends when the cluster stops or, with the cause, when a component
	// dies.
	lifetime context.Context
	// started is set once every component has started.
	started bool
	// cleanups holds the functions that Stop calls, in reverse order.
	cleanups []func() error

	sandbox *process.Sandbox
	connection
	controllers *controllers.Set
	auditor     *auditor.Auditor
	// server is the provider and its gRPC server.
	server  *server.Server
	applier *applier.Applier
	// realAutoscaler is nil with the built-in loop.
	realAutoscaler *clusterautoscaler.Autoscaler
	// kueueDefinitions holds the CRDs of a real Kueue.
	kueueDefinitions []*apiextensionsv1.CustomResourceDefinition
	// installedKinds holds the custom kinds whose CRDs the run has installed, because the cluster lacked them.
	installedKinds []platforms.Kind
	// stockOuts holds when the stock-out of each group ends. Each step replaces the map.
	stockOuts atomic.Pointer[map[string]time.Time]

	// sampling waits for the goroutine that StartSampling starts, and stopSampling ends it.
	sampling     sync.WaitGroup
	stopSampling context.CancelFunc
}

// New checks that the scenario can run here, and starts nothing.
func New(config Config) (*Cluster, error) {
	c := &Cluster{Config: config, clock: clock.RealClock{}, capacity: hollowhost.Measure()}
	if err := c.checkKueue(); err != nil {
		return nil, err
	}
	if err := checkSchedulerConfig(config); err != nil {
		return nil, err
	}
	if config.Kubeconfig != "" {
		return c, c.useExisting()
	}
	return c, c.checkMemory()
}

// Run starts every component and then calls steps, whose context ends if a component dies or parent is cancelled. The
// logs go into the directory out. The caller must call Stop, even after an error.
func (c *Cluster) Run(
	parent context.Context, out string, events *recorder.Recorder, steps func(context.Context) error,
) error {
	c.out = out
	c.recorder = events
	c.started = false
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	c.sandbox, err = process.NewSandbox(cmp.Or(c.Executable, executable), filepath.Join(out, outdir.Logs))
	if err != nil {
		return err
	}
	// The components outlive an interrupt, so that Stop can shut them down in order.
	lifetime, end := context.WithCancelCause(context.WithoutCancel(parent))
	c.lifetime = lifetime
	c.cleanups = append(c.cleanups, c.sandbox.Close)
	ctx, abort := context.WithCancelCause(lifetime)
	defer abort(nil)
	defer context.AfterFunc(parent, func() { abort(interrupt.ErrInterrupted) })()

	err = c.start(ctx, end)
	if err == nil {
		c.started = true
		err = steps(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// start starts the components in dependency order. They run until c.lifetime ends, which end brings about. If ctx ends
// while they are still starting, start ends c.lifetime and gives up.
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
		case <-c.lifetime.Done():
		}
	}()
	// An interrupt must also end the waits of what is still starting.
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	stages := []func(context.Context) error{c.setupControllers, c.startNodeHosts}
	if c.Empty {
		stages = append(stages, c.awaitControllers)
	} else {
		stages = append(stages, c.startAuditor, c.watchGrants, c.startProvider, c.awaitControllers, c.startAutoscaler)
	}
	for _, start := range stages {
		if err := start(c.lifetime); err != nil {
			return err
		}
	}
	return nil
}

// Hold keeps a started cluster running until ctx ends or a component dies. It returns at once if the cluster never
// started.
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
	case <-c.lifetime.Done():
		return context.Cause(c.lifetime)
	}
}

// onStop registers a cleanup that cannot fail.
func (c *Cluster) onStop(stop func()) {
	c.cleanups = append(c.cleanups, func() error {
		stop()
		return nil
	})
}

// Stop runs the cleanups, the newest first, so that no process or temporary file is left behind.
func (c *Cluster) Stop() (err error) {
	for _, cleanup := range slices.Backward(c.cleanups) {
		err = errors.Join(err, cleanup())
	}
	c.cleanups = nil
	return err
}
