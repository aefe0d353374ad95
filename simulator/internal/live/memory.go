package live

import (
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
)

// checkMemory refuses a scenario that plainly needs more hollow kubelets than fit.
// If that shows only during the run, the hollow host fails the run then.
func (c *Cluster) checkMemory() error {
	least, most, others := map[string]int{}, map[string]int{}, 0
	total := 0
	for _, group := range c.Scenario.Config.Specs() {
		if group.Backend == builder.Kubemark {
			least[group.Name], most[group.Name], total = group.MinSize, group.MaxSize, total+group.MinSize
		} else {
			others += group.MaxSize
		}
	}
	if err := c.capacity.Check(total); err != nil {
		return c.Scenario.Errorf("config", "the groups' minSize: %v", err)
	}
	for i, step := range c.Scenario.Steps {
		needed := 0
		switch e := step.Expect; {
		case step.Scale != nil:
			needed = total - least[step.Scale.Group] + min(*step.Scale.To, most[step.Scale.Group])
		case e != nil && e.Nodes != nil && e.Group != "":
			needed = total - least[e.Group] + min(e.Nodes.Min, most[e.Group])
		case e != nil && e.Nodes != nil && len(most) > 0:
			needed = e.Nodes.Min - others
		}
		if err := c.capacity.Check(needed); err != nil {
			return c.Scenario.Errorf(fmt.Sprintf("steps[%d]", i), "%v", err)
		}
	}
	return nil
}

// checkGrantFits ends the run at a grant that cannot fit, before its kubelets have filled the machine.
func (c *Cluster) checkGrantFits(group string, nodes int) {
	hollow := slices.ContainsFunc(c.Scenario.Config.Specs(), func(g *nodegroup.Spec) bool {
		return g.Name == group && g.Backend == builder.Kubemark
	})
	if err := c.capacity.Check(nodes); err != nil && hollow && c.guest == nil {
		c.sandbox.Fail(fmt.Errorf("group %s: %w", group, err))
	}
}
