package live

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// useExisting points the configuration at the existing cluster, and checks that its kubeconfig can be loaded.
func (c *Cluster) useExisting() (err error) {
	c.Kubeconfig, err = filepath.Abs(c.Kubeconfig)
	if err != nil {
		return err
	}
	config := c.Scenario.Config
	config.Cluster.UseKubeconfig(c.Kubeconfig)
	// The path must be absolute, because a compiled-in provider runs in another working directory.
	if config.Host.Kubeconfig != "" {
		config.Host.Kubeconfig, err = filepath.Abs(config.Host.Kubeconfig)
		if err != nil {
			return err
		}
	}
	_, _, err = config.Endpoints()
	return err
}

// connectExisting connects to an existing cluster. It gives the run an ID, labels and taints the node groups with it,
// and creates a namespace for the run's ledger.
func (c *Cluster) connectExisting(ctx context.Context) error {
	config := c.Scenario.Config
	id := rand.String(8)
	c.kubeconfig = c.Kubeconfig
	config.Cluster.Namespace = "quotamark-sim-" + id
	if err := c.connect(ctx); err != nil {
		return err
	}
	c.progressf("Using the cluster at %s; what this run creates there has the label %s=%s",
		c.endpoint.Config.Host, pods.RunLabel, id)
	if err := c.checkGroupsAreEmpty(ctx); err != nil {
		return err
	}
	c.scope = &applier.RunScope{ID: id, BelongsToRun: c.belongsToRun}
	// The taint keeps other people's pods off nodes that would only pretend to run them.
	for i := range config.NodeGroups {
		node := &config.NodeGroups[i].Node
		node.Labels = labels.Merge(node.Labels, c.scope.Labels())
		taint := corev1.Taint{Key: pods.RunLabel, Value: id, Effect: corev1.TaintEffectNoSchedule}
		node.Taints = append(node.Taints, taint)
	}
	c.cleanups = append(c.cleanups, c.cleanUpExisting)
	_, err := c.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: c.endpoint.Namespace, Labels: c.scope.Labels()},
	}, metav1.CreateOptions{})
	return err
}

// checkGroupsAreEmpty fails if a group already has nodes, which the provider would adopt and later delete.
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
			return fmt.Errorf("group %s has nodes already, and a run touches only what it creates; "+
				"give the group another name", group.Id())
		}
	}
	return nil
}

// groupSelector returns the label selector for the nodes of all configured groups.
func (c *Cluster) groupSelector() string {
	var names []string
	for _, group := range c.Scenario.Config.NodeGroups {
		names = append(names, group.Name)
	}
	return fmt.Sprintf("%s in (%s)", nodegroup.GroupLabel, strings.Join(names, ","))
}

// kindsToInstall lists the custom kinds that the run needs CRDs for. An embedded cluster that is kept gets every kind,
// because the user may apply more objects later.
func (c *Cluster) kindsToInstall() []platforms.Kind {
	return controllers.KindsFor(c.Scenario, c.scope == nil && c.Keep)
}

// belongsToRun reports whether the simulator may touch an object with this namespace and these labels. In an existing
// cluster, the object or its namespace must have the run's label. In an embedded one, every object belongs to the run.
func (c *Cluster) belongsToRun(namespace string, objectLabels map[string]string) bool {
	if c.scope == nil || objectLabels[pods.RunLabel] == c.scope.ID {
		return true
	}
	var ns corev1.Namespace
	err := c.manager.GetCache().Get(c.lifetime, client.ObjectKey{Name: namespace}, &ns, client.UnsafeDisableDeepCopy)
	return err == nil && ns.Labels[pods.RunLabel] == c.scope.ID
}
