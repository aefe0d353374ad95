package cloudprovider

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// Pricing reports whether NodePrice and PodPrice are supported. It returns nil if any group has a price, and
// ErrNotImplemented otherwise.
func (p *Provider) Pricing() error {
	if slices.ContainsFunc(p.groups, func(g *NodeGroup) bool { return g.spec.Price > 0 }) {
		return nil
	}
	return ErrNotImplemented
}

// NodePrice returns what a node, or a group's template node, costs for the duration d.
func (p *Provider) NodePrice(node *corev1.Node, d time.Duration) (float64, error) {
	group := cmp.Or(p.byName[node.Labels[nodegroup.GroupLabel]], p.NodeGroupForNode(node))
	if group == nil {
		return 0, fmt.Errorf("%w: node %s is in no group", ErrInvalid, node.Name)
	}
	return group.spec.Price * d.Hours(), nil
}

// PodPrice returns what a pod costs for the duration d: its largest share of a node times that node's price, in the
// group where this is cheapest. It returns 0 if no group with a price has a node that is large enough.
func (p *Provider) PodPrice(pod *corev1.Pod, d time.Duration) float64 {
	prices := make(resources.Prices, len(p.groups))
	for _, g := range p.groups {
		prices[g.spec.Name] = resources.PricedNode{NodeSize: g.size, Price: g.spec.Price}
	}
	requests := resources.From(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	return prices.OfPod(requests) * d.Hours()
}
