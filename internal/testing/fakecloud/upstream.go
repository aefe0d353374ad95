package fakecloud

import (
	"context"

	"github.com/quotamark/quotamark/cloudprovider/guarded"
)

// Refresh is the provider's own Refresh.
func (c *Cloud) Refresh(context.Context) error { return c.refresh() }

// Groups implements guarded.Upstream.
func (c *Cloud) Groups(context.Context) (groups []guarded.Group, _ error) {
	listed, err := c.listing()
	for i := range listed {
		groups = append(groups, listedGroup{&listed[i]})
	}
	return groups, err
}

type listedGroup struct{ *Group }

func (g listedGroup) ID() string                                { return g.Name }
func (g listedGroup) Bounds(context.Context) (_, _ int)         { return g.MinSize, g.MaxSize }
func (g listedGroup) TargetSize(context.Context) (int, error)   { return g.target, nil }
func (g listedGroup) IsZeroOrMax(context.Context) (bool, error) { return g.ZeroOrMax, nil }

func (g listedGroup) Instances(context.Context) (instances []guarded.Instance, _ error) {
	for _, id := range g.listed {
		instances = append(instances, guarded.Instance{ProviderID: id})
	}
	return instances, nil
}

func (g listedGroup) Template(context.Context) (guarded.Template, error) {
	if g.TemplateCores == 0 {
		return guarded.Template{}, nil
	}
	return guarded.Template{Node: newNode("template", g.Name, g.TemplateCores), Slices: g.Slices}, nil
}
