package live

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// leaveTimeout bounds each stage of cleaning up a cluster that is not the run's own.
const leaveTimeout = 5 * time.Minute

// useExisting points the configuration at a cluster that the run will not start.
func (c *Cluster) useExisting() (err error) {
	if c.Kubeconfig, err = filepath.Abs(c.Kubeconfig); err != nil {
		return err
	}
	config := c.Scenario.Config
	config.Cluster.UseKubeconfig(c.Kubeconfig)
	// The compiled-in provider reads the configuration from another directory.
	if config.Host.Kubeconfig != "" {
		if config.Host.Kubeconfig, err = filepath.Abs(config.Host.Kubeconfig); err != nil {
			return err
		}
	}
	_, _, err = config.Endpoints()
	return err
}

// join enters an existing cluster, with a namespace of its own for the ledger.
func (c *Cluster) join(ctx context.Context) error {
	config, id := c.Scenario.Config, rand.String(8)
	c.kubeconfig, config.Cluster.Namespace = c.Kubeconfig, "quotamark-sim-"+id
	if err := c.connect(ctx); err != nil {
		return err
	}
	c.say("Using the cluster at %s; what this run makes there has the label %s=%s",
		c.endpoint.Config.Host, pods.RunLabel, id)
	if err := c.checkGroupsAreEmpty(ctx); err != nil {
		return err
	}
	c.guest = &applier.Guest{ID: id, Mine: c.mine}
	// The taint keeps other people's pods off nodes that would only pretend to run them.
	for i := range config.NodeGroups {
		node := &config.NodeGroups[i].Node
		node.Labels = labels.Merge(node.Labels, c.guest.Labels())
		taint := corev1.Taint{Key: pods.RunLabel, Value: id, Effect: corev1.TaintEffectNoSchedule}
		node.Taints = append(node.Taints, taint)
	}
	c.undo = append(c.undo, c.leave)
	_, err := c.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: c.endpoint.Namespace, Labels: c.guest.Labels()},
	}, metav1.CreateOptions{})
	return err
}

// checkGroupsAreEmpty keeps the provider from adopting, and later deleting, someone else's nodes.
func (c *Cluster) checkGroupsAreEmpty(ctx context.Context) error {
	provider, err := builder.Start(ctx, c.Scenario.Config, builder.Options{Passive: true})
	if err != nil {
		return err
	}
	defer func() { _ = provider.Cleanup() }()
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: c.groupSelector(), Limit: 1})
	if err != nil {
		return err
	}
	for _, group := range provider.NodeGroups() {
		hasLabelledNode := len(nodes.Items) > 0 && nodes.Items[0].Labels[nodegroup.GroupLabel] == group.Id()
		if len(group.Nodes()) > 0 || hasLabelledNode {
			return fmt.Errorf("group %s has nodes already, and a run touches only what it makes; "+
				"give the group another name", group.Id())
		}
	}
	return nil
}

func (c *Cluster) groupSelector() string {
	var names []string
	for _, group := range c.Scenario.Config.NodeGroups {
		names = append(names, group.Name)
	}
	return fmt.Sprintf("%s in (%s)", nodegroup.GroupLabel, strings.Join(names, ","))
}

// kindsToPlay is every kind in a cluster of the run's own that is kept, where a user may apply more.
func (c *Cluster) kindsToPlay() []platforms.Kind {
	return controllers.KindsFor(c.Scenario, c.guest == nil && c.Keep)
}

// startGuestKwok runs KWOK for the run's own nodes. If the cluster has one too, a node's lease decides between them.
func (c *Cluster) startGuestKwok() error {
	if !c.uses(builder.Kwok) {
		return nil
	}
	args := []string{"--kubeconfig=" + c.kubeconfig, "--selector=" + c.guest.Labels().String()}
	_, err := c.sandbox.Start(process.Spec{Name: "kwok", Component: "kwok", Vital: true, Args: args})
	return err
}

// mine reports whether the simulator's controllers may touch an object.
func (c *Cluster) mine(namespace string, own map[string]string) bool {
	if c.guest == nil || own[pods.RunLabel] == c.guest.ID {
		return true
	}
	var ns corev1.Namespace
	err := c.manager.GetCache().Get(c.life, client.ObjectKey{Name: namespace}, &ns, client.UnsafeDisableDeepCopy)
	return err == nil && ns.Labels[pods.RunLabel] == c.guest.ID
}

// leave takes out the workloads while their nodes can still end them, then the nodes, then the ledger and the CRDs.
func (c *Cluster) leave() (err error) {
	c.print("Removing what the run has made\n")
	stages := []func(context.Context) error{c.removeWorkloads, c.awaitPodsGone, c.removeNodes, c.removeFixtures}
	for _, stage := range stages {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		err = errors.Join(err, stage(ctx))
		cancel()
	}
	if err != nil {
		return fmt.Errorf("cannot clean up: %w", err)
	}
	return nil
}

// removeWorkloads also deletes the objects that the controllers made. The garbage collector
// may not know their owners' kinds yet.
func (c *Cluster) removeWorkloads(ctx context.Context) (err error) {
	resources := []schema.GroupVersionResource{
		{Group: "apps", Version: "v1", Resource: "deployments"}, {Group: "batch", Version: "v1", Resource: "jobs"},
		{Version: "v1", Resource: "services"}, {Version: "v1", Resource: "persistentvolumeclaims"},
	}
	for _, kind := range c.kindsToPlay() {
		resources = append(resources, kind.Resource())
	}
	for _, resource := range resources {
		err = errors.Join(err, c.guest.NoteMarked(ctx, c.dynamic.Resource(resource)))
	}
	return errors.Join(err, c.guest.Leave(ctx))
}

// removeFixtures deletes the run's CRDs and namespaces. It keeps a CRD that someone else has begun to use.
func (c *Cluster) removeFixtures(ctx context.Context) error {
	for _, kind := range c.kindsToPlay() {
		list, err := c.dynamic.Resource(kind.Resource()).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(list.Items) == 0 {
			c.guest.Note(c.dynamic.Resource(crds.Definitions), kind.DefinitionName())
		}
	}
	err := c.guest.NoteMarked(ctx, c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")))
	return errors.Join(err, c.guest.Leave(ctx))
}

func (c *Cluster) awaitPodsGone(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		options := metav1.ListOptions{LabelSelector: c.guest.Labels().String(), Limit: 1}
		pods, err := c.client.CoreV1().Pods("").List(ctx, options)
		return err == nil && len(pods.Items) == 0, err
	})
}

// removeNodes starts a provider of its own, since the run's may have been inside the autoscaler.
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
