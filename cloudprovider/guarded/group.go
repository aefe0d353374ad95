package guarded

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// knownGroup is what the inventory remembers of one group.
type knownGroup struct {
	observation
	spec *nodegroup.Spec
	// charged is a node as large as spec.Resources, which an instance is charged as until it has a Node.
	charged *corev1.Node
	// sample describes its real nodes. It outlasts them, until the provider's template changes its size.
	sample shape
	// members holds, by provider ID, its instances and those former ones whose Nodes still exist.
	members map[string]*member
	// grew is when its target size was last seen to rise.
	grew time.Time
	// missingSince is when the provider stopped listing it, or zero while it is listed.
	missingSince time.Time
}

// member is the history of one instance.
type member struct {
	firstSeen         time.Time
	isListed, hadNode bool
}

// clusterNodes holds the cluster's Nodes by provider ID, and their ResourceSlices by their name.
type clusterNodes struct {
	byProviderID map[string]*corev1.Node
	slices       map[string][]*resourceapi.ResourceSlice
}

// update takes a new observation, and describes the group anew.
func (g *knownGroup) update(config *Config, id string, seen observation, nodes clusterNodes, now time.Time) {
	if seen.target > g.target {
		g.grew = now
	}
	if !equality.Semantic.DeepEqual(seen.template.largest, g.template.largest) {
		g.sample = shape{}
	}
	g.observation = seen
	g.missingSince = time.Time{}
	if sample := shapeOfNodes(g.updateMembers(nodes, now), nodes.slices); sample.node != nil {
		g.sample = sample
	}
	g.setSpec(config.newSpec(id, &g.observation, merge(g.template, g.sample), g.spec))
}

func (g *knownGroup) setSpec(spec *nodegroup.Spec) {
	if spec != g.spec {
		g.spec = spec
		g.charged = spec.Template(spec.Name)
		g.charged.Status.Allocatable = spec.Resources
	}
}

// updateMembers brings the members up to date with the instances, and returns the Nodes of those by name.
func (g *knownGroup) updateMembers(nodes clusterNodes, now time.Time) (registered []*corev1.Node) {
	for _, m := range g.members {
		m.isListed = false
	}
	for _, instance := range g.instances {
		m := cmp.Or(g.members[instance.ProviderID], &member{firstSeen: now})
		m.isListed = true
		g.members[instance.ProviderID] = m
		if node := nodes.byProviderID[instance.ProviderID]; node != nil {
			m.hadNode = true
			registered = append(registered, node)
		}
	}
	maps.DeleteFunc(g.members, func(id string, m *member) bool { return !m.isListed && nodes.byProviderID[id] == nil })
	slices.SortFunc(registered, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return registered
}

// updateMissing follows a listing that lacks the group. Some providers list nothing after an error, so the group is not
// forgotten: it stays charged for its Nodes while they exist, and for the nodes that it had ordered until timeout.
func (g *knownGroup) updateMissing(nodes clusterNodes, now time.Time, timeout time.Duration) {
	if g.missingSince.IsZero() {
		g.missingSince = now
		stopped := *g.spec
		stopped.MinSize, stopped.MaxSize = 0, 0
		g.setSpec(&stopped)
	}
	g.err = nil
	isExpired := now.Sub(g.missingSince) >= timeout
	before := len(g.instances)
	g.instances = slices.DeleteFunc(slices.Clone(g.instances), func(instance Instance) bool {
		return nodes.byProviderID[instance.ProviderID] == nil && (isExpired || g.members[instance.ProviderID].hadNode)
	})
	g.target = max(g.target-(before-len(g.instances)), 0)
	if isExpired {
		g.target = 0
	}
	g.updateMembers(nodes, now)
}

// activeInstances counts the listed instances that are not being deleted.
func (g *knownGroup) activeInstances() (count int) {
	for _, instance := range g.instances {
		if instance.State != nodegroup.Deleting {
			count++
		}
	}
	return count
}

// observedSize returns the larger of the target size and the instances, since either may lag behind the other.
func (g *knownGroup) observedSize() int { return max(g.target, g.activeInstances()) }

// held is what a hold adds to a group.
type held struct {
	size int
	time time.Time
	// hasFailed is set if the call for it returned an error.
	hasFailed bool
}

// callFailed keeps the nodes of a failed call from counting as room, so that their pods can justify another group's.
var callFailed = &nodegroup.Failure{Message: "the call to the provider has failed, so the node may never come"}

// forRules returns the group with one instance for every node that it is charged for.
func (g *knownGroup) forRules(nodes map[string]*corev1.Node, hold held) quotaguard.Group {
	group := quotaguard.Group{Spec: g.spec, Unreadable: g.err}
	add := func(id string, state nodegroup.State, ordered time.Time, failure *nodegroup.Failure) {
		instance := nodegroup.Instance{
			Name: id, NodeName: id, State: state, Ordered: ordered, Failure: failure, Expected: g.charged,
		}
		if node := nodes[id]; node != nil {
			instance.Node = node
			instance.NodeName = node.Name
			instance.Ordered = node.CreationTimestamp.Time
		}
		group.Instances = append(group.Instances, instance)
	}
	for _, instance := range g.instances {
		var failure *nodegroup.Failure
		if instance.Failure != "" {
			failure = &nodegroup.Failure{Message: instance.Failure}
		}
		id := instance.ProviderID
		add(id, cmp.Or(instance.State, nodegroup.Running), g.members[id].firstSeen, failure)
	}
	for id, m := range g.members {
		if !m.isListed && nodes[id] != nil {
			add(id, nodegroup.Deleting, m.firstSeen, nil)
		}
	}
	for i := g.activeInstances(); i < max(g.target, hold.size); i++ {
		name := g.spec.Name + "#" + strconv.Itoa(i)
		switch {
		case i < g.target:
			add(name, nodegroup.Creating, g.grew, nil)
		case hold.hasFailed:
			add(name, nodegroup.Creating, hold.time, callFailed)
		default:
			add(name, nodegroup.Creating, hold.time, nil)
		}
	}
	isUnregistered := func(instance nodegroup.Instance) bool { return instance.Node == nil }
	if g.spec.Upstream.Node == nil && slices.ContainsFunc(group.Instances, isUnregistered) {
		group.Unreadable = cmp.Or(g.err, errors.New("group "+g.spec.Name+" is starting nodes of an unknown size"))
	}
	return group
}
