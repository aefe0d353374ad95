package cloudprovider

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Name is the value of cluster-autoscaler's --cloud-provider flag.
const Name = "quotamark"

var (
	// ErrNotImplemented is returned by the optional methods that the provider does not support.
	ErrNotImplemented = errors.New("not implemented")
	// ErrInvalid is wrapped by the error for a request that can never be met.
	ErrInvalid = errors.New("invalid request")
	// ErrTooFew is wrapped by the error for a request to shrink a group too far.
	ErrTooFew = errors.New("too few nodes")
)

// Config holds the arguments of New.
type Config struct {
	// Gate decides on scale-ups and tracks the nodes. It must have been started.
	Gate *gate.Gate
	// GPULabel is the key of the label that holds a node's GPU type.
	GPULabel string
	// GPUResources are the resources that the groups' GPUs appear as.
	GPUResources []corev1.ResourceName
	Observers    Observers
	// Stop, if set, is called by Cleanup.
	Stop func()
}

// Provider offers node groups to cluster-autoscaler. It is safe for concurrent use.
type Provider struct {
	config Config
	groups []*NodeGroup
	byName map[string]*NodeGroup
}

// New returns a Provider for the gate's groups. Each group's MaxSize is 0 until the first Refresh.
func New(config Config) *Provider {
	p := &Provider{config: config, byName: map[string]*NodeGroup{}}
	for _, spec := range config.Gate.Groups() {
		size := resources.SizeOf(spec.Template(""), p.GPULabel(), config.GPUResources...)
		group := &NodeGroup{provider: p, spec: spec, size: size}
		group.published.Store(&publishedLimit{})
		p.groups = append(p.groups, group)
		p.byName[spec.Name] = group
	}
	return p
}

// Name returns the provider's name.
func (p *Provider) Name() string { return Name }

// NodeGroups lists the groups in the configuration's order.
func (p *Provider) NodeGroups() []*NodeGroup { return slices.Clone(p.groups) }

// NodeGroup returns the group with the given id, or nil.
func (p *Provider) NodeGroup(id string) *NodeGroup { return p.byName[id] }

// NodeGroupForNode returns the group that a node belongs to, or nil if the node is not the provider's.
func (p *Provider) NodeGroupForNode(node *corev1.Node) *NodeGroup {
	name, ours := nodeName(node)
	if !ours {
		return nil
	}
	group, _ := p.config.Gate.GroupOf(name)
	return p.byName[group]
}

// nodeName returns the name in a node's provider ID, and whether that ID could be this provider's. Without a provider
// ID it uses the Node's name, less any provider ID prefix: for an unregistered node, cluster-autoscaler passes a
// placeholder Node that is named after its provider ID.
func nodeName(node *corev1.Node) (name string, ours bool) {
	if node.Spec.ProviderID == "" {
		return strings.TrimPrefix(node.Name, nodegroup.ProviderIDPrefix), true
	}
	return strings.CutPrefix(node.Spec.ProviderID, nodegroup.ProviderIDPrefix)
}

// HasInstance reports whether an instance still backs a Node. For a node that was never the provider's it returns
// ErrNotImplemented, which makes cluster-autoscaler decide by itself.
func (p *Provider) HasInstance(node *corev1.Node) (bool, error) {
	if p.NodeGroupForNode(node) != nil {
		return true, nil
	}
	if _, ours := nodeName(node); ours && p.byName[node.Labels[nodegroup.GroupLabel]] != nil {
		return false, nil
	}
	return true, ErrNotImplemented
}

// Refresh computes each group's headroom, which MaxSize then reports. If quotas or pods cannot be read, the headroom is
// zero and there is no error, so that scale-down continues.
func (p *Provider) Refresh(ctx context.Context) error {
	reading, err := p.config.Gate.Refresh(ctx)
	if err != nil {
		return err
	}
	for i, verdict := range reading.InEffect().Groups {
		p.groups[i].publish(verdict)
	}
	p.config.Observers.Refreshed(reading)
	return nil
}

// Peek evaluates the cluster as it is now. Unlike Refresh, it does not change MaxSize or notify the observers.
func (p *Provider) Peek(ctx context.Context) (gate.Reading, error) { return p.config.Gate.Peek(ctx) }

// Cleanup stops the provider's background work and waits for it. It deletes no nodes.
func (p *Provider) Cleanup() error {
	if p.config.Stop != nil {
		p.config.Stop()
	}
	return nil
}

// GetAvailableMachineTypes returns ErrNotImplemented, since groups come from the configuration.
func (p *Provider) GetAvailableMachineTypes() ([]string, error) { return nil, ErrNotImplemented }

// NewNodeGroup returns ErrNotImplemented, since groups come from the configuration.
func (p *Provider) NewNodeGroup() (*NodeGroup, error) { return nil, ErrNotImplemented }
