package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// cleanupTimeout bounds each stage of cleaning up an existing cluster.
const cleanupTimeout = 5 * time.Minute

// cleanUpExisting deletes what the run has created in an existing cluster. The workloads come first, while their nodes
// can still terminate the pods, then the nodes, and last the ledger and the CRDs. A stage that fails does not stop the
// later ones.
func (c *Cluster) cleanUpExisting() (err error) {
	c.print("Removing what the run has created\n")
	stages := []func(context.Context) error{c.removeWorkloads, c.awaitPodsGone, c.removeNodes, c.removeFixtures}
	for _, stage := range stages {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		err = errors.Join(err, stage(ctx))
		cancel()
	}
	if err != nil {
		return fmt.Errorf("cannot clean up: %w", err)
	}
	return nil
}

// removeWorkloads deletes the objects that the steps applied and those that the simulated controllers created. It does
// not rely on the garbage collector, which may not know the owners' kinds yet.
func (c *Cluster) removeWorkloads(ctx context.Context) (err error) {
	resources := []schema.GroupVersionResource{
		{Group: "apps", Version: "v1", Resource: "deployments"}, {Group: "batch", Version: "v1", Resource: "jobs"},
		{Version: "v1", Resource: "services"}, {Version: "v1", Resource: "persistentvolumeclaims"},
	}
	for _, kind := range c.kindsToInstall() {
		resources = append(resources, kind.Resource())
	}
	for _, resource := range resources {
		err = errors.Join(err, c.scope.TrackLabelled(ctx, c.dynamic.Resource(resource)))
	}
	return errors.Join(err, c.scope.DeleteTracked(ctx))
}

// awaitPodsGone waits until no pod has the run's label.
func (c *Cluster) awaitPodsGone(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		options := metav1.ListOptions{LabelSelector: c.scope.Labels().String(), Limit: 1}
		list, err := c.client.CoreV1().Pods("").List(ctx, options)
		return err == nil && len(list.Items) == 0, err
	})
}

// removeNodes deletes the nodes of every group and waits until they are gone. It starts a provider of its own, because
// the run's may have been compiled into the autoscaler, which has stopped.
func (c *Cluster) removeNodes(ctx context.Context) error {
	provider, err := builder.Start(ctx, c.Scenario.Config, builder.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = provider.Cleanup() }()
	for _, group := range provider.NodeGroups() {
		if err := group.ForceDeleteNodes(ctx, runner.LeastUsed(group, nil)); err != nil {
			return err
		}
	}
	err = wait.PollUntilContextCancel(ctx, pollPeriod, true, func(context.Context) (bool, error) {
		hasNodes := func(g *cloudprovider.NodeGroup) bool { return len(g.Nodes()) > 0 }
		return !slices.ContainsFunc(provider.NodeGroups(), hasNodes), nil
	})
	if err != nil {
		return fmt.Errorf("nodes with the label %s are left: %w", c.groupSelector(), err)
	}
	return nil
}

// removeFixtures deletes the run's CRDs and namespaces. It keeps a CRD that someone else has begun to use.
func (c *Cluster) removeFixtures(ctx context.Context) error {
	for _, kind := range c.kindsToInstall() {
		list, err := c.dynamic.Resource(kind.Resource()).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(list.Items) == 0 {
			c.scope.Track(c.dynamic.Resource(crds.Definitions), kind.DefinitionName())
		}
	}
	err := c.scope.TrackLabelled(ctx, c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")))
	return errors.Join(err, c.scope.DeleteTracked(ctx))
}
