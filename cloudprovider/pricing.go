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

// Pricing returns nil if NodePrice and PodPrice are offered, which they are once any group has a price.
func (p *Provider) Pricing() error {
	if slices.ContainsFunc(p.groups, func(g *NodeGroup) bool { return g.spec.Price > 0 }) {
		return nil
	}
	return ErrNotImplemented
}

// NodePrice is what a node, or a group's template, costs for some time.
func (p *Provider) NodePrice(node *corev1.Node, d time.Duration) (float64, error) {
	group := cmp.Or(p.byName[node.Labels[nodegroup.GroupLabel]], p.NodeGroupForNode(node))
	if group == nil {
		return 0, fmt.Errorf("%w: node %s is in no group", ErrInvalid, node.Name)
	}
	return group.spec.Price * d.Hours(), nil
}

// PodPrice is the least that a pod's share of a node costs, over the groups that have a price and could hold it.
func (p *Provider) PodPrice(pod *corev1.Pod, d time.Duration) (least float64) {
	requests := resources.From(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	for _, g := range p.groups {
		fits := true
		for name, amount := range requests {
			fits = fits && amount <= g.size.Allocatable[name]
		}
		if price := g.spec.Price * g.size.LargestShare(requests); fits && price > 0 {
			least = min(cmp.Or(least, price), price)
		}
	}
	return least * d.Hours()
}
