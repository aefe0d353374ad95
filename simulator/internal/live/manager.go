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
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// setupControllers installs the missing CRDs, sets up the simulated controllers and the applier, and starts the
// manager.
func (c *Cluster) setupControllers(ctx context.Context) error {
	if err := c.startKueue(ctx); err != nil {
		return err
	}
	installed, err := crds.Install(ctx, c.endpoint.Config, c.scope.Labels(), c.kindsToInstall()...)
	if err != nil {
		return err
	}
	c.installedKinds = installed
	c.controllers, err = controllers.Setup(ctx, controllers.Config{
		Env: framework.Env{
			Manager: c.manager, Client: c.manager.GetClient(), Clock: c.clock,
			Record: c.record, Warn: c.warn, BadInput: c.badInput,
			BelongsToRun: c.belongsToRun, RunLabels: c.scope.Labels(),
		},
		Cluster:     c.endpoint.Config,
		Scenario:    c.Scenario,
		Installed:   installed,
		Embedded:    c.scope == nil,
		HollowNodes: c.usesBackend(builder.Kubemark),
		StartAll:    c.Keep,

		CustomPodsKeepNodes: c.Settings.KeepsCustomControllerPods,
		Options:             c.Settings.Options,
		Peek:                c.peek,
		IsOutOfStock:        c.isOutOfStock,
	})
	if err != nil {
		return err
	}
	if c.scope != nil {
		c.scope.AddTolerations = c.controllers.PodMutator.AddTolerations
	}
	c.applier = applier.New(applier.Config{
		Client:  c.client,
		Dynamic: c.dynamic,
		Scope:   c.scope,
		Settle:  c.settle,
		Applied: c.onApplied,
		Skipped: func(what string) { c.record(recorder.Skipped(what)) },
		Created: func(what string) { c.record(recorder.Created(what)) },
	})
	return c.startManager(ctx)
}

// startManager runs the controller manager in the background. It returns once the caches have synced, so that no
// informer starts during the time that a run measures.
func (c *Cluster) startManager(ctx context.Context) error {
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := c.manager.Start(running); err != nil && running.Err() == nil {
			c.sandbox.Fail(fmt.Errorf("the simulated controllers have stopped: %w", err))
		}
	}()
	// Wait for running reconciles, so that none creates an object after the cleanup has listed them.
	c.onStop(func() {
		stop()
		<-stopped
	})
	return c.syncCaches(ctx)
}

// syncCaches starts the informers that the run reads from, and waits until they have synced. It first waits for the
// manager to run, because a manager cannot be stopped while it waits for informers that were requested earlier.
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
	// The built-in loop reads these kinds from the cache.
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
	syncs.Go(func() error { return c.controllers.Blocked.WatchEvents(ctx) })
	if err := cmp.Or(syncs.Wait(), c.watchObjects(ctx), c.watchJobs(ctx), c.watchKueueWorkloads(ctx)); err != nil {
		return fmt.Errorf("cannot watch the cluster; provider.log has the cause: %w", err)
	}
	return nil
}
