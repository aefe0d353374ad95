package simulator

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

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/platform"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
	"github.com/quotamark/quotamark/simulator/internal/process"
)

// leaveTimeout bounds each stage of cleaning up a cluster that is not the run's own.
const leaveTimeout = 5 * time.Minute

// useExisting points the configuration at a cluster that the run will not start.
func (s *Simulation) useExisting() (err error) {
	if s.options.Kubeconfig, err = filepath.Abs(s.options.Kubeconfig); err != nil {
		return err
	}
	config := s.scenario.Config
	config.Cluster.UseKubeconfig(s.options.Kubeconfig)
	// The compiled-in provider reads the configuration from another folder.
	if config.Host.Kubeconfig != "" {
		if config.Host.Kubeconfig, err = filepath.Abs(config.Host.Kubeconfig); err != nil {
			return err
		}
	}
	_, _, err = config.Endpoints()
	return err
}

// join enters an existing cluster, with a namespace of its own for the ledger.
func (r *run) join(ctx context.Context) error {
	config, id := r.scenario.Config, rand.String(8)
	r.kubeconfig, config.Cluster.Namespace = r.options.Kubeconfig, "quotamark-sim-"+id
	if err := r.connect(); err != nil {
		return err
	}
	r.recorder.Say("Using the cluster at %s; what this run makes there has the label %s=%s", r.endpoint.Config.Host, applier.RunLabel, id)
	if err := r.checkGroupsAreEmpty(ctx); err != nil {
		return err
	}
	r.guest = &applier.Guest{ID: id, Mine: r.mine}
	// The taint keeps other people's pods off nodes that would only pretend to run them.
	for i := range config.NodeGroups {
		node := &config.NodeGroups[i].Node
		node.Labels = labels.Merge(node.Labels, r.guest.Labels())
		node.Taints = append(node.Taints, corev1.Taint{Key: applier.RunLabel, Value: id, Effect: corev1.TaintEffectNoSchedule})
	}
	r.undo = append(r.undo, r.leave)
	_, err := r.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: r.endpoint.Namespace, Labels: r.guest.Labels()},
	}, metav1.CreateOptions{})
	return err
}

// checkGroupsAreEmpty keeps the provider from adopting, and later deleting, someone else's nodes.
func (r *run) checkGroupsAreEmpty(ctx context.Context) error {
	provider, err := builder.Start(ctx, r.scenario.Config, builder.Options{Passive: true})
	if err != nil {
		return err
	}
	defer func() { _ = provider.Cleanup() }()
	nodes, err := r.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: r.groupSelector(), Limit: 1})
	if err != nil {
		return err
	}
	for _, group := range provider.NodeGroups() {
		if len(group.Nodes()) > 0 || (len(nodes.Items) > 0 && nodes.Items[0].Labels[nodegroup.GroupLabel] == group.Id()) {
			return fmt.Errorf("group %s has nodes already, and a run touches only what it makes; give the group another name", group.Id())
		}
	}
	return nil
}

func (r *run) groupSelector() string {
	var names []string
	for _, group := range r.scenario.Config.NodeGroups {
		names = append(names, group.Name)
	}
	return fmt.Sprintf("%s in (%s)", nodegroup.GroupLabel, strings.Join(names, ","))
}

// kindsToPlay is every kind in the run's own cluster, and elsewhere only the API groups that the scenario uses.
func (r *run) kindsToPlay() []crds.Kind {
	objects := slices.Concat(r.scenario.Objects...)
	return slices.DeleteFunc(platform.Kinds(), func(kind crds.Kind) bool {
		return r.guest != nil && !slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.Group == kind.Group })
	})
}

// startGuestKwok runs KWOK for the run's own nodes. If the cluster has one too, a node's lease decides between them.
func (r *run) startGuestKwok() error {
	if !r.uses(builder.Kwok) {
		return nil
	}
	_, err := r.sandbox.Start(process.Spec{Name: "kwok", Component: "kwok", Vital: true, Args: []string{"--kubeconfig=" + r.kubeconfig, "--selector=" + r.guest.Labels().String()}})
	return err
}

// mine reports whether the simulator's controllers may touch an object.
func (r *run) mine(namespace string, own map[string]string) bool {
	if r.guest == nil || own[applier.RunLabel] == r.guest.ID {
		return true
	}
	ns, err := r.namespaces.Get(namespace)
	return err == nil && ns.Labels[applier.RunLabel] == r.guest.ID
}

// leave takes out the workloads while their nodes can still end them, then the nodes, then the ledger and the CRDs.
func (r *run) leave() (err error) {
	r.print("Removing what the run has made\n")
	for _, stage := range []func(context.Context) error{r.removeWorkloads, r.awaitPodsGone, r.removeNodes, r.removeFixtures} {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		err = errors.Join(err, stage(ctx))
		cancel()
	}
	if err != nil {
		return fmt.Errorf("cannot clean up: %w", err)
	}
	return nil
}

// removeWorkloads does not leave the controllers' objects to the garbage collector, which may not know their owners' kinds yet.
func (r *run) removeWorkloads(ctx context.Context) (err error) {
	resources := []schema.GroupVersionResource{
		{Group: "apps", Version: "v1", Resource: "deployments"}, {Group: "batch", Version: "v1", Resource: "jobs"},
		{Version: "v1", Resource: "services"}, {Version: "v1", Resource: "persistentvolumeclaims"},
	}
	for _, kind := range r.kindsToPlay() {
		resources = append(resources, kind.Resource())
	}
	for _, resource := range resources {
		err = errors.Join(err, r.guest.NoteMarked(ctx, r.dynamic.Resource(resource)))
	}
	return errors.Join(err, r.guest.Leave(ctx))
}

// removeFixtures keeps a CRD that someone else has begun to use.
func (r *run) removeFixtures(ctx context.Context) error {
	for _, kind := range r.kindsToPlay() {
		if list, err := r.dynamic.Resource(kind.Resource()).List(ctx, metav1.ListOptions{Limit: 1}); err == nil && len(list.Items) == 0 {
			r.guest.Note(r.dynamic.Resource(crds.Definitions), kind.DefinitionName())
		}
	}
	err := r.guest.NoteMarked(ctx, r.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")))
	return errors.Join(err, r.guest.Leave(ctx))
}

func (r *run) awaitPodsGone(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, expectPeriod, true, func(ctx context.Context) (bool, error) {
		pods, err := r.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: r.guest.Labels().String(), Limit: 1})
		return err == nil && len(pods.Items) == 0, err
	})
}

// removeNodes starts a provider of its own, since the run's may have been inside the autoscaler.
func (r *run) removeNodes(ctx context.Context) error {
	provider, err := builder.Start(ctx, r.scenario.Config, builder.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = provider.Cleanup() }()
	for _, group := range provider.NodeGroups() {
		if err := group.ForceDeleteNodes(ctx, r.leastUsed(group)); err != nil {
			return err
		}
	}
	err = wait.PollUntilContextCancel(ctx, expectPeriod, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(provider.NodeGroups(), func(g *cloudprovider.NodeGroup) bool { return len(g.Nodes()) > 0 }), nil
	})
	if err != nil {
		return fmt.Errorf("nodes with the label %s are left: %w", r.groupSelector(), err)
	}
	return nil
}
