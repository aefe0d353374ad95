package provider

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// snapshotCache keeps what snapshots are made from, so that each costs little more than what has changed.
type snapshotCache struct {
	reader quotaguard.PodReader
	// pods holds each pod as the guard reads it, from its first snapshot until it changes.
	pods map[*state.Pod]*quotaguard.Pod
	// running holds a running pod of each class, which stands for all of them in a tally.
	running state.ClassCache[*quotaguard.Pod]
	// boundPods counts each namespace's pods that have a node.
	boundPods map[*state.Namespace][]podCount
	// guardStates holds the guard's own cache for each partition. jointState is for several at once, and
	// fullState for the whole cluster.
	guardStates           map[*state.Partition]*quotaguard.State
	jointState, fullState quotaguard.State
	// joint holds the limits of jointOf, the last partitions that were asked for together.
	joint   quotaguard.Snapshot
	jointOf []*state.Partition
}

// podCount is the number of a class's pods in one group.
type podCount struct {
	class *state.PodClass
	group *state.Group
	pods  int
}

// follow subscribes the cache to a state's changes.
func (c *snapshotCache) follow(s *state.State) {
	c.pods = map[*state.Pod]*quotaguard.Pod{}
	c.boundPods = map[*state.Namespace][]podCount{}
	forget := func(p *state.Pod) { delete(c.pods, p) }
	s.Events.PodQueued.Subscribe(forget)
	s.Events.PodMarkedPending.Subscribe(forget)
	s.Events.PodBound.Subscribe(func(p *state.Pod) {
		forget(p)
		c.count(p, 1)
	})
	s.Events.PodDeleted.Subscribe(func(p state.PodDeletion) {
		forget(p.Pod)
		if p.Node != nil {
			c.count(p.Pod, -1)
		}
	})
	s.Events.PolicyChanged.Subscribe(func(*state.Policy) { c.guardStates = map[*state.Partition]*quotaguard.State{} })
}

// count adds a bound pod to its namespace's counts or, with a delta of -1, takes it off.
func (c *snapshotCache) count(p *state.Pod, delta int) {
	ns, g := p.Class.Namespace, p.Node.Group
	counts := c.boundPods[ns]
	i := slices.IndexFunc(counts, func(each podCount) bool { return each.class == p.Class && each.group == g })
	if i < 0 {
		c.boundPods[ns] = append(counts, podCount{class: p.Class, group: g, pods: delta})
		return
	}
	counts[i].pods += delta
	if counts[i].pods == 0 {
		c.boundPods[ns] = slices.Delete(counts, i, i+1)
	}
}

func (c *snapshotCache) read(p *state.Pod) *quotaguard.Pod {
	read := c.pods[p]
	if read == nil {
		read, _ = c.reader.Read(&p.Pod) // it has not finished
		c.pods[p] = read
	}
	return read
}

func (c *snapshotCache) readRunning(class *state.PodClass) *quotaguard.Pod {
	return c.running.Get(class, func(class *state.PodClass) *quotaguard.Pod {
		object := *class.Pod
		object.Spec.NodeName = "unlisted"
		object.Status.Phase = corev1.PodRunning
		read, _ := c.reader.Read(&object) // it has not finished
		return read
	})
}

// limitsOf returns a snapshot with the namespaces, quotas and queues of some partitions.
func (c *snapshotCache) limitsOf(partitions []*state.Partition) quotaguard.Snapshot {
	if len(partitions) == 1 {
		only := partitions[0]
		if c.guardStates[only] == nil {
			c.guardStates[only] = &quotaguard.State{}
		}
		limits := only.Limits
		c.guardStates[only].Fill(&limits)
		return limits
	}
	if c.joint.Queues == nil || !slices.Equal(partitions, c.jointOf) {
		c.joint, c.jointOf = joinLimits(partitions), partitions
	}
	limits := c.joint
	c.jointState.Fill(&limits)
	return limits
}

func joinLimits(partitions []*state.Partition) quotaguard.Snapshot {
	joint := quotaguard.Snapshot{Queues: &queues.Set{}}
	for _, p := range partitions {
		joint.Namespaces = append(joint.Namespaces, p.Limits.Namespaces...)
		joint.Quotas = append(joint.Quotas, p.Limits.Quotas...)
		p.Limits.Queues.Split(func(*queues.Queue) *queues.Set { return joint.Queues })
	}
	return joint
}
