package cloudprovider

import (
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// NodeGroup is one group of a Provider.
type NodeGroup struct {
	provider *Provider
	spec     *nodegroup.Spec
	// size is a node's allocatable resources. It is a pointer to keep the struct comparable.
	size *resources.NodeSize
	// published is replaced by each Refresh, and is never nil.
	published atomic.Pointer[publishedLimit]
}

// publishedLimit is the maximum size that the last Refresh computed for a group, and the limit behind it.
type publishedLimit struct {
	maxSize int
	limit   quotaguard.Limit
}

// publish sets MaxSize to the group's size plus its share of the headroom, capped at the configured maximum.
func (g *NodeGroup) publish(verdict quotaguard.GroupVerdict) {
	g.published.Store(&publishedLimit{maxSize: min(verdict.Size+verdict.Share, g.spec.MaxSize), limit: verdict.Limit})
}

// Id returns the group's name.
func (g *NodeGroup) Id() string { return g.spec.Name } //nolint:revive // cluster-autoscaler's spelling

// MaxSize returns the target size plus the group's share of the headroom, as of the last Refresh. Reporting that
// instead of the configured maximum makes cluster-autoscaler ask only for nodes that it can have.
func (g *NodeGroup) MaxSize() int { return g.published.Load().maxSize }

// MinSize returns the configured minimum, or MaxSize if a quota keeps that lower.
func (g *NodeGroup) MinSize() int { return min(g.spec.MinSize, g.MaxSize()) }

// TargetSize counts the nodes that are ordered, starting or running.
func (g *NodeGroup) TargetSize() int { return nodegroup.Size(g.Nodes()) }

// Nodes lists the group's instances, including those that are being deleted.
func (g *NodeGroup) Nodes() []nodegroup.Instance { return g.provider.config.Gate.Instances(g.spec) }

// Debug describes the group and what limits it.
func (g *NodeGroup) Debug() string {
	return fmt.Sprintf("%s (%d:%d), limited by %s", g.spec.Name, g.MinSize(), g.MaxSize(), g.published.Load().limit)
}

// TemplateNodeInfo returns the Node that the group would add, which lets it grow from zero.
func (g *NodeGroup) TemplateNodeInfo() *corev1.Node {
	return g.spec.Template(g.templateName())
}

func (g *NodeGroup) templateName() string { return g.spec.Name + "-template" }

// TemplateResourceSlices returns the ResourceSlice that the template node would publish, if the group has devices.
func (g *NodeGroup) TemplateResourceSlices() []*resourceapi.ResourceSlice {
	if slice := dra.SliceOf(g.TemplateNodeInfo(), g.spec.Devices.Product); slice != nil {
		return []*resourceapi.ResourceSlice{slice}
	}
	return nil
}

// TemplateCSINode returns the CSINode that the template node would have. Like that of every simulated node, it lists no
// driver.
func (g *NodeGroup) TemplateCSINode() *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: g.templateName()}}
}

// IncreaseSize asks the gate for delta more nodes, all or none, and does not wait for them to start. If they do not
// fit, it returns a *quotaguard.RefusalError. The observers are notified of either outcome.
func (g *NodeGroup) IncreaseSize(ctx context.Context, delta int) error {
	if delta <= 0 {
		return fmt.Errorf("%w: group %s cannot grow by %d; the number must be positive", ErrInvalid, g.spec.Name, delta)
	}
	err := g.provider.config.Gate.Grant(ctx, g.spec, delta)
	g.provider.config.Observers.Decided(ctx, g.spec.Name, delta, err)
	return err
}

// AtomicIncreaseSize calls IncreaseSize, which is already all or nothing.
func (g *NodeGroup) AtomicIncreaseSize(ctx context.Context, delta int) error {
	return g.IncreaseSize(ctx, delta)
}

// Exist returns true, since every configured group exists.
func (g *NodeGroup) Exist() bool { return true }

// Autoprovisioned returns false, since cluster-autoscaler creates none of the groups.
func (g *NodeGroup) Autoprovisioned() bool { return false }

// Create returns ErrNotImplemented, since groups come from the configuration.
func (g *NodeGroup) Create() error { return ErrNotImplemented }

// Delete returns ErrNotImplemented, since groups come from the configuration.
func (g *NodeGroup) Delete() error { return ErrNotImplemented }

// GetOptions returns ErrNotImplemented, since any answer would replace all of cluster-autoscaler's defaults, some of
// them with zero.
func (g *NodeGroup) GetOptions() error { return ErrNotImplemented }
