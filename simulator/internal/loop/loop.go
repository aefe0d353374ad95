// Package loop is a small autoscaler, for runs without a real one. It drives the
// provider through the same gRPC service, and models resources, selectors, node
// affinity, taints, host ports and anti-affinity by hostname.
package loop

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

const backoff = 5 * time.Second

// Loop is the built-in autoscaler.
type Loop struct {
	// OnBackoff hears that a group is left alone for a while, and why.
	OnBackoff func(group, why string)

	settings   Settings
	provider   pb.CloudProviderClient
	client     kubernetes.Interface
	pods       corelisters.PodLister
	nodes      corelisters.NodeLister
	daemonSets appslisters.DaemonSetLister

	templates map[string]*corev1.Node
	backedOff map[string]time.Time
	lastAdd   time.Time
	// unregistered and unneeded hold since when each node has been so.
	unregistered, unneeded map[string]time.Time
}

// New returns a Loop. The factory must be started before it runs.
func New(settings Settings, provider pb.CloudProviderClient, client kubernetes.Interface, factory informers.SharedInformerFactory) *Loop {
	return &Loop{
		settings: settings, provider: provider, client: client,
		pods: factory.Core().V1().Pods().Lister(), nodes: factory.Core().V1().Nodes().Lister(), daemonSets: factory.Apps().V1().DaemonSets().Lister(),
		templates: map[string]*corev1.Node{}, backedOff: map[string]time.Time{},
	}
}

// Run scans until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	for ctx.Err() == nil {
		grew, err := l.scan(ctx)
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "The built-in loop's scan failed")
		}
		// One group grows in a scan, since a grant changes the others' headroom.
		if !grew {
			select {
			case <-ctx.Done():
			case <-time.After(l.settings.ScanInterval):
			}
		}
	}
}

// group is a node group as one scan sees it.
type group struct {
	*pb.NodeGroup
	template *corev1.Node
	target   int
	ready    []*bin
	// lost holds the instances that failed, or took too long to register.
	lost []*pb.ExternalGrpcNode
}

func (l *Loop) scan(ctx context.Context) (grew bool, err error) {
	if _, err := l.provider.Refresh(ctx, &pb.RefreshRequest{}); err != nil {
		return false, err
	}
	view, err := l.look()
	if err != nil {
		return false, err
	}
	groups, err := l.groups(ctx, view)
	if err != nil {
		return false, err
	}
	for _, g := range groups {
		if len(g.lost) > 0 {
			l.backOff(g.GetId(), "nodes did not start")
			if _, err := l.provider.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: g.GetId(), Nodes: g.lost}); err != nil {
				klog.FromContext(ctx).Error(err, "Cannot give up nodes that did not start", "group", g.GetId())
			}
		}
	}
	if grew, err := l.scaleUp(ctx, view, groups); grew || err != nil {
		return grew, err
	}
	return false, l.scaleDown(ctx, view, groups)
}

func (l *Loop) backOff(group, why string) {
	l.backedOff[group] = time.Now().Add(backoff)
	l.OnBackoff(group, why)
}

func (l *Loop) look() (*view, error) {
	nodes, err := l.nodes.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	pods, err := l.pods.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	daemonSets, err := l.daemonSets.List(labels.Everything())
	return newView(nodes, pods, daemonSets), err
}

func (l *Loop) groups(ctx context.Context, v *view) ([]*group, error) {
	listed, err := l.provider.NodeGroups(ctx, &pb.NodeGroupsRequest{})
	if err != nil {
		return nil, err
	}
	var groups []*group
	unregistered := map[string]time.Time{}
	for _, message := range listed.GetNodeGroups() {
		g := &group{NodeGroup: message}
		if g.template, err = l.template(ctx, g.GetId()); err != nil {
			return nil, err
		}
		instances, err := l.provider.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: g.GetId()})
		if err != nil {
			return nil, err
		}
		for _, instance := range instances.GetInstances() {
			id, node := instance.GetId(), v.byProviderID[instance.GetId()]
			if instance.GetStatus().GetInstanceState() == pb.InstanceStatus_instanceDeleting {
				continue
			}
			g.target++
			if node != nil && node.ready {
				g.ready = append(g.ready, node)
			} else if node == nil {
				if unregistered[id] = since(l.unregistered, id); instance.GetStatus().GetErrorInfo() != nil || time.Since(unregistered[id]) > l.settings.ProvisionTime {
					g.lost = append(g.lost, &pb.ExternalGrpcNode{Name: id, ProviderID: id})
				}
			}
		}
		groups = append(groups, g)
	}
	l.unregistered = unregistered
	return groups, nil
}

// since is the time that is noted for key, or else now.
func since(noted map[string]time.Time, key string) time.Time {
	if start, ok := noted[key]; ok {
		return start
	}
	return time.Now()
}

func (l *Loop) template(ctx context.Context, id string) (*corev1.Node, error) {
	if l.templates[id] == nil {
		response, err := l.provider.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: id})
		if err != nil {
			return nil, err
		}
		node := &corev1.Node{}
		if err := node.Unmarshal(response.GetNodeBytes()); err != nil {
			return nil, fmt.Errorf("template of group %s: %w", id, err)
		}
		l.templates[id] = node
	}
	return l.templates[id], nil
}
