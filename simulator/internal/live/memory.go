package live

import (
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// checkMemory refuses a scenario whose minimum sizes or steps need more hollow kubelets than fit in memory.
// A need that shows only during the run is caught by checkGrantFits and by the hollow host.
func (c *Cluster) checkMemory() error {
	sizes := newGroupSizes(c.Scenario.Config.Specs())
	if err := c.capacity.Check(sizes.minKubelets); err != nil {
		return c.Scenario.Errorf("config", "the groups' minSize: %v", err)
	}
	for i := range c.Scenario.Steps {
		if err := c.capacity.Check(sizes.kubeletsFor(&c.Scenario.Steps[i])); err != nil {
			return c.Scenario.Errorf(fmt.Sprintf("steps[%d]", i), "%v", err)
		}
	}
	return nil
}

// groupSizes holds the node groups' size limits, as far as they affect the number of hollow kubelets.
type groupSizes struct {
	// minSize and maxSize hold the limits of the kubemark groups, by name.
	minSize, maxSize map[string]int
	// minKubelets is the sum of minSize.
	minKubelets int
	// maxOtherNodes is how many nodes the groups of other backends can have in all.
	maxOtherNodes int
}

func newGroupSizes(groups []*nodegroup.Spec) groupSizes {
	sizes := groupSizes{minSize: map[string]int{}, maxSize: map[string]int{}}
	for _, group := range groups {
		if group.Backend != builder.Kubemark {
			sizes.maxOtherNodes += group.MaxSize
			continue
		}
		sizes.minSize[group.Name] = group.MinSize
		sizes.maxSize[group.Name] = group.MaxSize
		sizes.minKubelets += group.MinSize
	}
	return sizes
}

// kubeletsFor returns a lower bound on the hollow kubelets that must run for a step to succeed.
// It is 0 for a step that says nothing about the number of nodes.
func (s groupSizes) kubeletsFor(step *scenario.Step) int {
	expectsNodes := step.Expect != nil && step.Expect.Nodes != nil
	switch {
	case step.Scale != nil:
		return s.kubeletsWith(step.Scale.Group, *step.Scale.To)
	case expectsNodes && step.Expect.Group != "":
		return s.kubeletsWith(step.Expect.Group, step.Expect.Nodes.Min)
	case expectsNodes && len(s.maxSize) > 0:
		return max(step.Expect.Nodes.Min-s.maxOtherNodes, 0)
	}
	return 0
}

// kubeletsWith counts the hollow kubelets when one group has the given size and the others are at their minimum.
func (s groupSizes) kubeletsWith(group string, size int) int {
	return s.minKubelets - s.minSize[group] + min(size, s.maxSize[group])
}

// checkGrantFits fails the run if a grant has more hollow kubelets than fit in memory, before they fill the machine. In
// an existing cluster the kubelets run elsewhere, so any grant fits.
func (c *Cluster) checkGrantFits(group string, nodes int) {
	hollow := slices.ContainsFunc(c.Scenario.Config.Specs(), func(g *nodegroup.Spec) bool {
		return g.Name == group && g.Backend == builder.Kubemark
	})
	if err := c.capacity.Check(nodes); err != nil && hollow && c.scope == nil {
		c.sandbox.Fail(fmt.Errorf("group %s: %w", group, err))
	}
}
