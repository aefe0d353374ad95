package simulator

import (
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/builder"
)

// checkMemory refuses a scenario that plainly needs more hollow kubelets than fit.
// What only the run can show, the host refuses when it comes to it.
func (s *Simulation) checkMemory() error {
	least, most, others := map[string]int{}, map[string]int{}, 0
	total := 0
	for _, group := range s.scenario.Config.Specs() {
		if group.Backend == builder.Kubemark {
			least[group.Name], most[group.Name], total = group.MinSize, group.MaxSize, total+group.MinSize
		} else {
			others += group.MaxSize
		}
	}
	if err := s.capacity.Check(total); err != nil {
		return s.scenario.Errorf("config", "the groups' minSize: %v", err)
	}
	for i, step := range s.scenario.Steps {
		needed := 0
		switch e := step.Expect; {
		case step.Scale != nil:
			needed = total - least[step.Scale.Group] + min(*step.Scale.To, most[step.Scale.Group])
		case e != nil && e.Nodes != nil && e.Group != "":
			needed = total - least[e.Group] + min(e.Nodes.Min, most[e.Group])
		case e != nil && e.Nodes != nil && len(most) > 0:
			needed = e.Nodes.Min - others
		}
		if err := s.capacity.Check(needed); err != nil {
			return s.scenario.Errorf(fmt.Sprintf("steps[%d]", i), "%v", err)
		}
	}
	return nil
}

// onGrant ends the run at a grant that cannot fit, before its kubelets have filled the machine.
func (r *run) onGrant(group string, count int) {
	r.recorder.Granted(group, count)
	hollow := slices.ContainsFunc(r.scenario.Config.NodeGroups, func(g builder.NodeGroup) bool { return g.Name == group && g.Backend != builder.Kwok })
	if err := r.capacity.Check(count); err != nil && hollow && r.guest == nil {
		r.sandbox.Fail(fmt.Errorf("group %s: %w", group, err))
	}
}
