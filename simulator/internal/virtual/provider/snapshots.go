package provider

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// FullSnapshot returns the whole cluster, with every node and pod, as a live provider sees it.
func (p *Provider) FullSnapshot() *quotaguard.Snapshot {
	limits := p.state.Policy.Limits
	p.cache.fullState.Fill(&limits)
	s := p.newSnapshot(limits)
	for _, g := range p.state.Groups {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: g.Spec, Instances: Instances(g.Nodes)})
	}
	for _, pod := range p.state.Pods() {
		s.Pods = append(s.Pods, p.cache.read(pod))
	}
	return s
}

// PartialSnapshot returns some groups and the pending pods of some classes, with the partitions of both. It lists
// only the nodes that are starting, and counts the others and their pods. For these groups the guard's answer is the
// same as for a FullSnapshot, provided that each pod is plain and within its quotas, and fits no running node.
func (p *Provider) PartialSnapshot(groups []*state.Group, classes []*state.PodClass) *quotaguard.Snapshot {
	// To say why a pod fits no group, the guard must see them all.
	if slices.ContainsFunc(classes, func(class *state.PodClass) bool { return len(class.FeasibleGroups) == 0 }) {
		groups = p.state.Groups
	}
	partitions := partitionsOf(groups, classes)
	s := p.newSnapshot(p.cache.limitsOf(partitions))
	s.Groups = p.countedGroups(groups, partitions)
	for _, class := range classes {
		for _, pod := range p.state.Pending[class] {
			s.Pods = append(s.Pods, p.cache.read(pod))
		}
	}
	return s
}

// newSnapshot completes some limits with what every snapshot has.
func (p *Provider) newSnapshot(s quotaguard.Snapshot) *quotaguard.Snapshot {
	s.Now = p.timeline.Now()
	s.History = p.round.History()
	s.DaemonSets = p.state.DaemonSets
	s.Unguarded = p.config.Unguarded
	s.Enforcement = p.config.Enforcement
	s.AutoscalerFlags = p.config.AutoscalerFlags
	s.MissingClaimsAreBound = true
	return &s
}

// Instances returns nodes as a provider lists them, oldest first.
func Instances(nodes sets.Set[*state.Node]) (instances []nodegroup.Instance) {
	for _, n := range state.OldestFirst(maps.Keys(nodes)) {
		instances = append(instances, n.Instance())
	}
	return instances
}

// partitionsOf returns the partitions of some groups and classes, each once and in order.
func partitionsOf(groups []*state.Group, classes []*state.PodClass) (partitions []*state.Partition) {
	for _, g := range groups {
		if g.Partition != nil {
			partitions = append(partitions, g.Partition)
		}
	}
	for _, class := range classes {
		partitions = append(partitions, class.Namespace.Partition)
	}
	slices.SortFunc(partitions, func(a, b *state.Partition) int { return a.Index - b.Index })
	return slices.Compact(partitions)
}

// countedGroups returns the given groups, those that the partitions own, and those that their pods run in.
// Each has a count of the partitions' pods in place of the pods themselves.
func (p *Provider) countedGroups(groups []*state.Group, partitions []*state.Partition) (result []quotaguard.Group) {
	groups = slices.Clone(groups)
	tallies := map[*state.Group][]quotaguard.Tally{}
	for _, partition := range partitions {
		groups = append(groups, partition.Groups...)
		for _, ns := range partition.Namespaces {
			for _, c := range p.cache.boundPods[ns] {
				if tallies[c.group] == nil {
					groups = append(groups, c.group)
				}
				tallies[c.group] = append(tallies[c.group], quotaguard.Tally{
					Pod: p.cache.readRunning(c.class), Count: c.pods,
				})
			}
		}
	}
	slices.SortFunc(groups, func(a, b *state.Group) int { return a.Index - b.Index })
	for _, g := range slices.Compact(groups) {
		result = append(result, quotaguard.Group{
			Spec:      g.Spec,
			Instances: Instances(g.Starting),
			Unlisted:  len(g.Nodes) - len(g.Starting),
			Tallies:   tallies[g],
		})
	}
	return result
}
