package simulator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/platform"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
	"github.com/quotamark/quotamark/simulator/internal/process"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// run is one playing of a Simulation.
type run struct {
	*Simulation
	out      string
	recorder *recorder.Recorder
	started  bool

	// broken ends, with the cause, when a part of the cluster dies.
	broken context.Context
	// undo holds what stop must do, last first.
	undo []func() error

	sandbox *process.Sandbox
	cluster
	platform *platform.Platform
	auditor  *auditor.Auditor
	server   *server.Server
	applier  *applier.Applier
}

// play starts everything and takes the steps. The caller must call stop.
func (r *run) play(interrupt context.Context) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	if r.sandbox, err = process.NewSandbox(executable, filepath.Join(r.out, "logs")); err != nil {
		return err
	}
	// What has started outlives an interrupt, so that it can be stopped in order.
	life, end := context.WithCancelCause(context.WithoutCancel(interrupt))
	r.broken = life
	r.undo = append(r.undo, r.sandbox.Close)
	ctx, abort := context.WithCancelCause(life)
	defer abort(nil)
	defer context.AfterFunc(interrupt, func() { abort(errInterrupted) })()

	err = r.start(ctx, life, end)
	if r.started = err == nil; r.started {
		err = r.takeSteps(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// start waits no longer than ctx lasts, and what it starts runs as long as life does.
func (r *run) start(ctx, life context.Context, end context.CancelCauseFunc) (err error) {
	err = r.startControlPlane(ctx)
	if r.onStop(func() { end(nil) }); err != nil {
		return err
	}
	go func() {
		select {
		case err := <-r.sandbox.Died():
			end(err)
		case <-life.Done():
		}
	}()
	// An interrupt must also end the waits of what is still starting.
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	for _, start := range []func(context.Context) error{r.startPlatform, r.startNodeHosts, r.startAuditor, r.startProvider, r.startCaches, r.startAutoscaler} {
		if err := start(life); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) startCaches(ctx context.Context) error {
	if err := r.recorder.Watch(r.informers, r.mine); err != nil {
		return err
	}
	r.informers.Start(ctx.Done())
	r.informers.WaitForCacheSync(ctx.Done())
	r.platform.Run(ctx)
	return r.awaitControllers(ctx)
}

func (r *run) onStop(stop func()) {
	r.undo = append(r.undo, func() error {
		stop()
		return nil
	})
}

func (r *run) stop() (err error) {
	for _, undo := range slices.Backward(r.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (r *run) startPlatform(ctx context.Context) (err error) {
	played, err := crds.Install(ctx, r.endpoint.Config, r.guest.Labels(), r.kindsToPlay()...)
	if err != nil {
		return err
	}
	r.platform, err = platform.New(ctx, platform.Config{
		Env:     control.Env{Client: r.client, Dynamic: r.dynamic, Informers: r.informers, Warn: r.recorder.Warn, Mine: r.mine, Marks: r.guest.Labels()},
		Cluster: r.endpoint.Config, Scenario: r.scenario, Played: played, Embedded: r.guest == nil, HollowNodes: r.uses(builder.Kubemark),
	})
	if err != nil {
		return err
	}
	if r.guest != nil {
		r.guest.Prepare = r.platform.Preparer.Tolerate
	}
	r.applier = applier.New(applier.Config{Client: r.client, Dynamic: r.dynamic, Guest: r.guest, Settle: r.settle, Skipped: r.recorder.Skip, Created: r.recorder.Create})
	return nil
}

// settle lets a change of quotas reach admission, and the auditor's memory of
// the old ones run out, so that what follows is judged by the new ones.
func (r *run) settle(ctx context.Context) error {
	if err := r.platform.Settle(ctx); err != nil {
		return err
	}
	return sleep(ctx, r.settings.ScanInterval+auditor.Lag/4)
}

func (r *run) startAuditor(ctx context.Context) (err error) {
	config := auditor.Config{
		Cluster: r.endpoint.Config, Namespace: r.endpoint.Namespace, Groups: r.scenario.Config.Specs(), ScanInterval: r.settings.ScanInterval,
		OnGrant: r.onGrant, OnViolation: r.recorder.Violated, OnDoubt: r.recorder.Warn,
	}
	options := r.settings.Options
	config.TemporaryTaints = slices.Concat(options.StartupTaints, options.StartupTaintPrefixes, options.StatusTaints)
	if r.uses(builder.Kubemark) {
		config.Host, config.HostNamespace = r.host.Config, r.host.Namespace
	}
	r.auditor, err = auditor.Start(ctx, config)
	return err
}

func (r *run) startProvider(ctx context.Context) (err error) {
	r.server, err = server.Start(ctx, r.scenario.Config, server.Options{
		Address:  "127.0.0.1:0",
		Provider: builder.Options{Passive: r.options.CompiledIn, Observers: []cloudprovider.Observer{{Decided: r.recorder.Decided}}},
	})
	if err != nil {
		return fmt.Errorf("cannot start the provider: %w", err)
	}
	r.onStop(r.server.Stop)
	return nil
}

func (r *run) sources() recorder.Sources {
	return recorder.Sources{Provider: r.server.Provider, Dynamic: r.dynamic, Directory: r.platform.Directory, Workloads: r.platform.Workloads, Applier: r.applier}
}

func (r *run) sampleUntilDone(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := r.recorder.Sample(ctx, r.sources(), false); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot sample the cluster")
		}
	}, time.Second)
}

func (r *run) uses(backend string) bool {
	return slices.ContainsFunc(r.scenario.Config.Specs(), func(spec *nodegroup.Spec) bool { return spec.Backend == backend })
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
