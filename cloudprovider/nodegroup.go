package cloudprovider

import (
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// NodeGroup is one group of a Provider.
type NodeGroup struct {
	provider *Provider
	spec     *nodegroup.Spec
	// size is what a node has for pods. A pointer keeps the struct comparable.
	size      *resources.NodeSize
	published atomic.Pointer[publication]
}

// publication is what the last Refresh found.
type publication struct {
	maxSize int
	limit   quotaguard.Limit
}

func (g *NodeGroup) publish(verdict quotaguard.GroupVerdict) {
	g.published.Store(&publication{maxSize: min(verdict.Size+verdict.Share, g.spec.MaxSize), limit: verdict.Limit})
}

// Id is the group's name.
func (g *NodeGroup) Id() string { return g.spec.Name } //nolint:revive // cluster-autoscaler's spelling

// MaxSize is the target plus the headroom, or the group's share of it, as of the last
// Refresh. Showing that here makes cluster-autoscaler ask only for what it can have.
func (g *NodeGroup) MaxSize() int { return g.published.Load().maxSize }

// MinSize is the configured minimum, or MaxSize if a quota keeps that lower.
func (g *NodeGroup) MinSize() int { return min(g.spec.MinSize, g.MaxSize()) }

// TargetSize counts the nodes that are ordered, starting or running.
func (g *NodeGroup) TargetSize() int { return nodegroup.Size(g.Nodes()) }

// Nodes lists the group's instances, those being deleted too.
func (g *NodeGroup) Nodes() []nodegroup.Instance { return g.provider.config.Gate.Instances(g.spec) }

// Debug describes the group and what limits it.
func (g *NodeGroup) Debug() string {
	return fmt.Sprintf("%s (%d:%d), limited by %s", g.spec.Name, g.MinSize(), g.MaxSize(), g.published.Load().limit)
}

// TemplateNodeInfo returns the Node that the group would add, which lets it grow from zero.
func (g *NodeGroup) TemplateNodeInfo() *corev1.Node {
	return g.spec.Template(g.spec.Name + "-template")
}

// TemplateResourceSlices returns the devices that the template would publish.
func (g *NodeGroup) TemplateResourceSlices() []*resourceapi.ResourceSlice {
	if slice := dra.SliceOf(g.TemplateNodeInfo(), g.spec.Devices.Product); slice != nil {
		return []*resourceapi.ResourceSlice{slice}
	}
	return nil
}

// IncreaseSize orders delta more nodes, all or none, and does not wait for them.
// A request that does not fit gives a *quotaguard.RefusalError.
func (g *NodeGroup) IncreaseSize(ctx context.Context, delta int) error {
	if delta <= 0 {
		return fmt.Errorf("%w: group %s cannot grow by %d; the number must be positive", ErrInvalid, g.spec.Name, delta)
	}
	err := g.provider.config.Gate.Grant(ctx, g.spec, delta)
	if err != nil {
		klog.FromContext(ctx).Info("Refused a scale-up", "group", g.spec.Name, "nodes", delta, "reason", err)
	} else {
		klog.FromContext(ctx).Info("Granted a scale-up", "group", g.spec.Name, "nodes", delta)
	}
	for _, observer := range g.provider.config.Observers {
		if observer.Decided != nil {
			observer.Decided(g.spec.Name, delta, err)
		}
	}
	return err
}

// AtomicIncreaseSize is IncreaseSize, which is all or nothing already.
func (g *NodeGroup) AtomicIncreaseSize(ctx context.Context, delta int) error {
	return g.IncreaseSize(ctx, delta)
}

// Exist is always true.
func (g *NodeGroup) Exist() bool { return true }

// Autoprovisioned is always false.
func (g *NodeGroup) Autoprovisioned() bool { return false }

// Create is not offered: groups come from the configuration.
func (g *NodeGroup) Create() error { return ErrNotImplemented }

// Delete is not offered: groups come from the configuration.
func (g *NodeGroup) Delete() error { return ErrNotImplemented }

// GetOptions is not offered, since any answer would replace all of
// cluster-autoscaler's defaults, some of them with zero.
func (g *NodeGroup) GetOptions() error { return ErrNotImplemented }
