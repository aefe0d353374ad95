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
	p.fullState.Fill(&limits)
	s := p.newSnapshot(limits)
	for _, g := range p.state.Groups {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: g.Spec, Instances: Instances(g.Nodes)})
	}
	for _, pod := range p.state.Pods() {
		s.Pods = append(s.Pods, p.pods.read(pod))
	}
	return s
}

// PartialSnapshot returns some groups and the pending pods of some classes. It lists only the nodes that are starting,
// and has the tracker's footprints for all else. For these groups the guard's answer is the same as for a FullSnapshot,
// provided that each pod is within its quotas, fits no running node, and has no rule about other nodes than its own.
func (p *Provider) PartialSnapshot(groups []*state.Group, classes []*state.PodClass) *quotaguard.Snapshot {
	// To say why a pod fits no group, the guard must see them all.
	if slices.ContainsFunc(classes, func(class *state.PodClass) bool { return len(class.FeasibleGroups) == 0 }) {
		groups = p.state.Groups
	}
	s := p.newSnapshot(quotaguard.Snapshot{Groups: make([]quotaguard.Group, len(groups))})
	p.tracked().Fill(s)
	for i, g := range groups {
		s.Groups[i] = quotaguard.Group{
			Spec: g.Spec, Instances: instancesOf(g.Starting), Unlisted: len(g.Nodes) - len(g.Starting),
		}
	}
	for _, class := range classes {
		for _, pod := range p.state.Pending[class] {
			s.Pods = append(s.Pods, p.pods.read(pod))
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
func Instances(nodes sets.Set[*state.Node]) []nodegroup.Instance {
	return instancesOf(state.OldestFirst(maps.Keys(nodes)))
}

func instancesOf(nodes []*state.Node) []nodegroup.Instance {
	instances := make([]nodegroup.Instance, len(nodes))
	for i, n := range nodes {
		instances[i] = n.Instance()
	}
	return instances
}
