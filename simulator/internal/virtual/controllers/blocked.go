package controllers

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// blockedKey groups pod sets that would get the same answer. Before the first attempt, that is by the class and the
// number of the pods that they need at once. After it, it is by the quota that they are short of, or else again by
// their pods and their reason, if they are gangs that lack nodes.
type blockedKey struct {
	class *state.PodClass
	pods  int
	// mixedGang is set for a gang whose pods are not all alike, which is like no other.
	mixedGang *owner
	// reason is set for gangs that lack nodes, and group if that reason is about one. Both are as last reported, so a
	// retry that finds another cause moves the gangs, and has them explained again.
	reason   quotaguard.Reason
	group    *state.Group
	shortage quota.Shortage
}

func (k blockedKey) lacksNodes() bool { return k.reason != "" }

// blockedSets holds the pod sets that lack pods, and knows which of them a change may have helped.
type blockedSets struct {
	queues worklist.Queues[blockedKey, *podSet]
	// byPartition holds all keys, under each partition whose limits may block them. byGroup holds those of the gangs
	// that lack nodes, under each group that they can use.
	byPartition map[*state.Partition]sets.Set[blockedKey]
	byGroup     map[*state.Group]sets.Set[blockedKey]

	// These hold what has more quota or more room than at the last pass.
	partitions worklist.Set[*state.Partition]
	groups     worklist.Set[*state.Group]
	nodes      worklist.Set[*state.Node]
}

func (b *blockedSets) reset() {
	*b = blockedSets{
		queues:      worklist.Queues[blockedKey, *podSet]{},
		byPartition: map[*state.Partition]sets.Set[blockedKey]{},
		byGroup:     map[*state.Group]sets.Set[blockedKey]{},
	}
}

// follow subscribes to the changes that may give a gang its nodes.
func (b *blockedSets) follow(events *state.Events) {
	// A pod that is no longer pending leaves its part of the nodes to come.
	onLeftPending := func(p *state.Pod) {
		for _, g := range p.Class.FeasibleGroups {
			b.noteGroup(g.Group)
		}
	}
	events.PodBound.Subscribe(onLeftPending)
	events.PodDeleted.Subscribe(func(p state.PodDeletion) {
		if p.Node != nil {
			b.noteNode(p.Node)
		} else {
			onLeftPending(p.Pod)
		}
	})
	events.NodeUpdated.Subscribe(b.noteNode)
	events.NodeDeleted.Subscribe(func(n *state.Node) {
		b.noteGroup(n.Group)
		b.notePartition(n.Group.Partition)
	})
}

// notePartition notes that some quota of a partition has been freed.
func (b *blockedSets) notePartition(partition *state.Partition) {
	if len(b.byPartition[partition]) > 0 {
		b.partitions.Add(partition)
	}
}

func (b *blockedSets) noteGroup(g *state.Group) {
	if len(b.byGroup[g]) > 0 && g.MayGetNodes() {
		b.groups.Add(g)
	}
}

func (b *blockedSets) noteNode(n *state.Node) {
	if len(b.byGroup[n.Group]) > 0 {
		b.nodes.Add(n)
	}
}

func (b *blockedSets) hasWork() bool {
	return !b.partitions.IsEmpty() || !b.groups.IsEmpty() || !b.nodes.IsEmpty()
}

// takeKeysToRetry returns the keys that the changes since the last call may have helped. It may repeat some.
func (b *blockedSets) takeKeysToRetry() (keys []blockedKey) {
	for _, partition := range b.partitions.Take() {
		keys = slices.AppendSeq(keys, maps.Keys(b.byPartition[partition]))
	}
	for _, g := range b.groups.Take() {
		keys = slices.AppendSeq(keys, maps.Keys(b.byGroup[g]))
	}
	for _, n := range b.nodes.Take() {
		for key := range b.byGroup[n.Group] {
			if key.mixedGang != nil || key.class.Matcher.HasRoom(&n.Node) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// add queues a set under a key.
func (b *blockedSets) add(s *podSet, key blockedKey) {
	s.blockedKey = key
	b.queues.Add(key, s)
	for partition := range s.partitionsAwaited {
		insertKey(b.byPartition, partition, key)
	}
	for g := range s.groupsAwaited {
		insertKey(b.byGroup, g, key)
	}
}

// remove takes a set out of its queue, if it is in one.
func (b *blockedSets) remove(s *podSet) {
	key := s.blockedKey
	b.queues.Remove(key, s)
	if len(b.queues[key]) == 0 {
		for partition := range s.partitionsAwaited {
			b.byPartition[partition].Delete(key)
		}
		for g := range s.groupsAwaited {
			b.byGroup[g].Delete(key)
		}
	}
}

// move puts a set behind the others of a key, and reports whether it was under another.
func (b *blockedSets) move(s *podSet, key blockedKey) (hasMoved bool) {
	if key == s.blockedKey {
		return false
	}
	b.remove(s)
	b.add(s, key)
	return true
}

func insertKey[K comparable](index map[K]sets.Set[blockedKey], under K, key blockedKey) {
	if index[under] == nil {
		index[under] = sets.New[blockedKey]()
	}
	index[under].Insert(key)
}

// partitionsAwaited yields the partitions whose limits may block a set. That is its namespace's and, for a gang that
// lacks nodes, those of its groups, which may be another tenant's or under a budget. It may repeat some.
func (s *podSet) partitionsAwaited(yield func(*state.Partition) bool) {
	if !yield(s.owner.namespace.Partition) {
		return
	}
	for g := range s.groupsAwaited {
		if g.HasOwner() && !yield(g.Partition) {
			return
		}
	}
}

// groupsAwaited yields the groups that a gang which lacks nodes can use. It yields none for any other set.
func (s *podSet) groupsAwaited(yield func(*state.Group) bool) {
	if !s.blockedKey.lacksNodes() {
		return
	}
	for _, pods := range s.neededAtOnce() {
		for _, g := range pods.Class.FeasibleGroups {
			if !yield(g.Group) {
				return
			}
		}
	}
}
