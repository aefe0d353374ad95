// Package driver runs the built-in autoscaler loop against a real cluster. It calls the provider through the same gRPC
// service as cluster-autoscaler does.
package driver

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
)

// Driver reads the cluster for each scan of the loop, and executes the actions that the scan decides on.
type Driver struct {
	Settings autoscaler.Settings
	Provider pb.CloudProviderClient
	// Client should read from a cache.
	Client client.Client
	Clock  clock.Clock
	// OnBackoff is called when a group is backed off, with the reason.
	OnBackoff func(group, why string)

	// templates caches each group's template node, by group name.
	templates map[string]*corev1.Node
}

// Run scans once per scan interval until ctx ends. After a scale-up it scans again at once.
func (d *Driver) Run(ctx context.Context) {
	d.templates = map[string]*corev1.Node{}
	loop := autoscaler.New(d.Settings)
	for ctx.Err() == nil {
		scaledUp, err := d.scan(ctx, loop)
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The built-in loop's scan failed")
		}
		if scaledUp {
			continue
		}
		select {
		case <-ctx.Done():
		case <-d.Clock.After(d.Settings.ScanInterval):
		}
	}
}

// scan runs one iteration of the loop, and reports whether it scaled a group up.
func (d *Driver) scan(ctx context.Context, loop *autoscaler.Loop) (scaledUp bool, _ error) {
	if _, err := d.Provider.Refresh(ctx, &pb.RefreshRequest{}); err != nil {
		return false, err
	}
	view, err := d.view(ctx)
	if err != nil {
		return false, err
	}
	do := func(action autoscaler.Action) error { return d.execute(ctx, action) }
	return loop.CarryOut(loop.Scan(view, d.Clock.Now()), d.Clock, do)
}

// execute performs one action, through the provider or the API server.
func (d *Driver) execute(ctx context.Context, action autoscaler.Action) (err error) {
	switch a := action.(type) {
	case autoscaler.ScaleUp:
		request := &pb.NodeGroupIncreaseSizeRequest{Id: a.Group, Delta: int32(a.Nodes)}
		_, err = d.Provider.NodeGroupIncreaseSize(ctx, request)
	case autoscaler.ScaleDown:
		request := &pb.NodeGroupDeleteNodesRequest{Id: a.Group}
		for _, node := range a.Nodes {
			message := &pb.ExternalGrpcNode{Name: node.Name, ProviderID: node.Spec.ProviderID}
			request.Nodes = append(request.Nodes, message)
		}
		_, err = d.Provider.NodeGroupDeleteNodes(ctx, request)
	case autoscaler.GiveUp:
		request := &pb.NodeGroupDeleteNodesRequest{Id: a.Group}
		for _, id := range a.ProviderIDs {
			request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{Name: id, ProviderID: id})
		}
		_, err = d.Provider.NodeGroupDeleteNodes(ctx, request)
	case autoscaler.BackOff:
		d.OnBackoff(a.Group, a.Why)
	case autoscaler.SetTaints:
		node := a.Node.DeepCopy()
		node.Spec.Taints = slices.Clone(a.Taints)
		err = d.Client.Update(ctx, node)
	case autoscaler.Drain:
		err = d.evict(ctx, a.Pods)
	}
	return err
}

// evict evicts pods through the Eviction API. It stops at the first failure, and ignores pods that are already gone.
func (d *Driver) evict(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
		eviction := &policyv1.Eviction{ObjectMeta: name}
		err := d.Client.SubResource("eviction").Create(ctx, &corev1.Pod{ObjectMeta: name}, eviction)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
