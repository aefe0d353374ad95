package live

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

func (c *Cluster) startPlatform(ctx context.Context) error {
	played, err := crds.Install(ctx, c.endpoint.Config, c.guest.Labels(), c.kindsToPlay()...)
	if err != nil {
		return err
	}
	c.defined = played
	c.platform, err = controllers.Setup(ctx, controllers.Config{
		Env: framework.Env{
			Manager: c.manager, Client: c.manager.GetClient(), Clock: c.clock,
			Warn: c.warn, BadInput: c.badInput, Mine: c.mine, Marks: c.guest.Labels(),
		},
		Cluster:     c.endpoint.Config,
		Scenario:    c.Scenario,
		Played:      played,
		Embedded:    c.guest == nil,
		HollowNodes: c.uses(builder.Kubemark),
		Everything:  c.Keep,
	})
	if err != nil {
		return err
	}
	if c.guest != nil {
		c.guest.Prepare = c.platform.Preparer.Tolerate
	}
	c.applier = applier.New(applier.Config{
		Client:  c.client,
		Dynamic: c.dynamic,
		Guest:   c.guest,
		Settle:  c.settle,
		Applied: c.onApplied,
		Skipped: func(what string) { c.record(recorder.Skipped(what)) },
		Created: func(what string) { c.record(recorder.Created(what)) },
	})
	return c.startManager(ctx)
}

// startManager returns once the caches have synced, so that none starts in the time that a run measures.
func (c *Cluster) startManager(ctx context.Context) error {
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := c.manager.Start(running); err != nil && running.Err() == nil {
			c.sandbox.Fail(fmt.Errorf("the platforms' controllers have stopped: %w", err))
		}
	}()
	// A reconcile that is still running must not make an object after the clean-up has listed them.
	c.onStop(func() {
		stop()
		<-stopped
	})
	return c.syncCaches(ctx)
}

// syncCaches asks for the informers only once the manager runs, since it cannot be stopped while it waits for them.
func (c *Cluster) syncCaches(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	cached := c.manager.GetCache()
	select {
	case <-c.manager.Elected():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	kinds := []client.Object{
		&corev1.Namespace{}, &corev1.ResourceQuota{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &batchv1.Job{},
		&corev1.ReplicationController{},
	}
	if c.Autoscaler == "" {
		kinds = append(kinds, &appsv1.DaemonSet{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{},
			&storagev1.StorageClass{}, &storagev1.CSINode{}, &resourceapi.DeviceClass{},
			&resourceapi.ResourceClaim{}, &resourceapi.ResourceClaimTemplate{}, &resourceapi.ResourceSlice{})
	}
	var syncs errgroup.Group
	for _, kind := range kinds {
		syncs.Go(func() error {
			_, err := cached.GetInformer(ctx, kind)
			return err
		})
	}
	syncs.Go(func() error { return c.platform.Workloads.WatchEvents(ctx) })
	if err := cmp.Or(syncs.Wait(), c.watchObjects(ctx), c.watchJobs(ctx)); err != nil {
		return fmt.Errorf("cannot watch the cluster; provider.log has the cause: %w", err)
	}
	return nil
}

func (c *Cluster) startAuditor(ctx context.Context) (err error) {
	config := runner.AuditorConfig(c.Scenario.Config.Specs(), c.Settings, c.recorder, c.clock)
	config.Cluster, config.Namespace = c.endpoint.Config, c.endpoint.Namespace
	if c.uses(builder.Kubemark) {
		config.Host, config.HostNamespace = c.host.Config, c.host.Namespace
	}
	c.auditor, err = auditor.Start(ctx, config)
	return err
}

func (c *Cluster) startProvider(ctx context.Context) (err error) {
	// Grants are read from the ledger, which has those of a compiled-in provider too.
	refusals := cloudprovider.Observer{Decided: func(group string, _ int, err error) {
		if err != nil {
			c.refused(group, err.Error())
		}
	}}
	c.server, err = server.Start(ctx, c.Scenario.Config, server.Options{
		Address:  "127.0.0.1:0",
		Provider: builder.Options{Passive: c.CompiledIn, Observers: []cloudprovider.Observer{refusals}},
	})
	if err != nil {
		return fmt.Errorf("cannot start the provider: %w", err)
	}
	c.onStop(c.server.Stop)
	return nil
}

func (c *Cluster) refused(group, why string) { c.record(recorder.Refused{Group: group, Why: why}) }

func (c *Cluster) backedOff(group, why string) { c.record(recorder.BackedOff{Group: group, Why: why}) }
