package virtual

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// complete gives a snapshot what all of them have.
func (c *Cluster) complete(s quotaguard.Snapshot) *quotaguard.Snapshot {
	config := c.Scenario.Config
	s.Now, s.History, s.DaemonSets = c.Now(), c.round.History(), c.daemonSetObjects()
	s.Unguarded, s.AutoscalerFlags, s.MissingClaimsAreBound = config.Unguarded, config.AutoscalerFlags, true
	return &s
}

func (c *Cluster) readPod(p *pod) *quotaguard.Pod {
	if p.read == nil {
		p.read, _ = c.podReader.Read(&p.Pod) // it has not finished
	}
	return p.read
}

// wholeSnapshot lists every node and pod, as the gate's does.
func (c *Cluster) wholeSnapshot() *quotaguard.Snapshot {
	s := c.complete(c.limits)
	for _, g := range c.groups {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: g.Spec, Instances: instancesOf(g.nodes)})
	}
	all := slices.SortedFunc(maps.Values(c.pods), func(a, b *pod) int { return cmp.Compare(a.serial, b.serial) })
	for _, p := range all {
		s.Pods = append(s.Pods, c.readPod(p))
	}
	return s
}

func instancesOf(nodes sets.Set[*node]) (all []nodegroup.Instance) {
	for _, n := range inOrder(maps.Keys(nodes)) {
		all = append(all, n.instance())
	}
	return all
}

// partialSnapshot has some groups and the pending pods of some classes, with the families of both.
// It lists only the nodes that are starting, since the scheduler has found no room on the others.
func (c *Cluster) partialSnapshot(groups []*group, classes []*class) *quotaguard.Snapshot {
	// To say why a pod fits no group takes all of them.
	if slices.ContainsFunc(classes, func(k *class) bool { return len(k.homes) == 0 }) {
		groups = c.groups
	}
	var families []*family
	for _, g := range groups {
		if g.family != nil {
			families = append(families, g.family)
		}
	}
	for _, k := range classes {
		families = append(families, k.namespace.family)
	}
	slices.SortFunc(families, func(a, b *family) int { return a.index - b.index })
	families = slices.Compact(families)

	s := c.complete(c.limitsOf(families))
	s.Groups = c.tallyGroups(groups, families)
	for _, k := range classes {
		for _, p := range c.pending[k] {
			s.Pods = append(s.Pods, c.readPod(p))
		}
	}
	return s
}

func (c *Cluster) limitsOf(families []*family) (all quotaguard.Snapshot) {
	if len(families) == 1 {
		all = families[0].limits
		families[0].state.Fill(&all)
		return all
	}
	all.Queues = &queues.Set{}
	for _, f := range families {
		all.Namespaces = append(all.Namespaces, f.limits.Namespaces...)
		all.Quotas = append(all.Quotas, f.limits.Quotas...)
		f.limits.Queues.Split(func(*queues.Queue) *queues.Set { return all.Queues })
	}
	c.jointState.Fill(&all)
	return all
}

// tallyGroups adds the groups that the families own, and those that their pods run in.
func (c *Cluster) tallyGroups(groups []*group, families []*family) (all []quotaguard.Group) {
	tallies := map[*group][]quotaguard.Tally{}
	groups = slices.Clone(groups)
	for _, f := range families {
		groups = append(groups, f.groups...)
		for _, ns := range f.namespaces {
			for _, t := range ns.tallies {
				if tallies[t.group] == nil {
					groups = append(groups, t.group)
				}
				counted := quotaguard.Tally{Pod: c.readRunning(t.class), Count: t.count}
				tallies[t.group] = append(tallies[t.group], counted)
			}
		}
	}
	slices.SortFunc(groups, func(a, b *group) int { return a.index - b.index })
	for _, g := range slices.Compact(groups) {
		listed := g.byState[starting]
		all = append(all, quotaguard.Group{
			Spec: g.Spec, Instances: instancesOf(listed), Unlisted: len(g.nodes) - len(listed), Tallies: tallies[g],
		})
	}
	return all
}

func (c *Cluster) readRunning(k *class) *quotaguard.Pod {
	if k.running == nil {
		object := *k.pod
		object.Spec.NodeName, object.Status.Phase = "unlisted", corev1.PodRunning
		k.running, _ = c.podReader.Read(&object) // it has not finished
	}
	return k.running
}
