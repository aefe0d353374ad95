// Package loop is a small autoscaler, for runs without a real one. It drives the
// provider through the same gRPC service, and places pods as the guard does.
package loop

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/placement"
)

const backoff = 5 * time.Second

// Loop is the built-in autoscaler.
type Loop struct {
	// OnBackoff hears that a group is left alone for a while, and why.
	OnBackoff func(group, why string)

	settings Settings
	provider pb.CloudProviderClient
	client   kubernetes.Interface
	viewer   *viewer

	templates map[string]*corev1.Node
	// examples holds, by group, what one of its nodes was last seen to run.
	examples  map[string]*placement.Example
	backedOff map[string]time.Time
	lastAdd   time.Time
	// unregistered and unneeded hold since when each node has been so.
	unregistered, unneeded map[string]time.Time
}

// New returns a Loop. The factory must be started before it runs.
func New(settings Settings, provider pb.CloudProviderClient, client kubernetes.Interface, factory informers.SharedInformerFactory) *Loop {
	return &Loop{
		settings: settings, provider: provider, client: client,
		viewer:    newViewer(settings.Options, factory),
		templates: map[string]*corev1.Node{}, examples: map[string]*placement.Example{}, backedOff: map[string]time.Time{},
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
	template *placement.Node
	target   int
	ready    []*node
	// coming holds the provider IDs of the nodes that are starting.
	coming []string
	// lost holds the instances that failed, or took too long to register.
	lost []*pb.ExternalGrpcNode
}

func (l *Loop) scan(ctx context.Context) (grew bool, err error) {
	if _, err := l.provider.Refresh(ctx, &pb.RefreshRequest{}); err != nil {
		return false, err
	}
	view, err := l.viewer.view(time.Now())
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

func (l *Loop) groups(ctx context.Context, v *view) ([]*group, error) {
	listed, err := l.provider.NodeGroups(ctx, &pb.NodeGroupsRequest{})
	if err != nil {
		return nil, err
	}
	var groups []*group
	unregistered := map[string]time.Time{}
	for _, message := range listed.GetNodeGroups() {
		g := &group{NodeGroup: message}
		instances, err := l.provider.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: g.GetId()})
		if err != nil {
			return nil, err
		}
		for _, instance := range instances.GetInstances() {
			id, n := instance.GetId(), v.byProviderID[instance.GetId()]
			if instance.GetStatus().GetInstanceState() == pb.InstanceStatus_instanceDeleting {
				continue
			}
			g.target++
			if n == nil {
				unregistered[id] = since(l.unregistered, id)
			}
			failed := instance.GetStatus().GetErrorInfo() != nil || v.now.Sub(unregistered[id]) > l.settings.ProvisionTime
			switch {
			case n == nil && failed:
				g.lost = append(g.lost, &pb.ExternalGrpcNode{Name: id, ProviderID: id})
			case n == nil || !n.ready:
				g.coming = append(g.coming, id)
			default:
				g.ready = append(g.ready, n)
			}
		}
		if g.template, err = l.newNode(ctx, v, g); err != nil {
			return nil, err
		}
		groups = append(groups, g)
	}
	l.unregistered = unregistered
	return groups, nil
}

// newNode returns a group's template with its daemons.
func (l *Loop) newNode(ctx context.Context, v *view, g *group) (*placement.Node, error) {
	template, err := l.template(ctx, g.GetId())
	if err != nil {
		return nil, err
	}
	var ready []*placement.Node
	for _, n := range g.ready {
		ready = append(ready, n.Node)
	}
	l.examples[g.GetId()] = cmp.Or(v.daemonSets.Observe(ready, v.now), l.examples[g.GetId()])
	return v.daemonSets.Template(template, l.examples[g.GetId()]), nil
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
		l.templates[id] = l.settings.Options.Sanitize(node)
	}
	return l.templates[id], nil
}
