package controllers

import (
	"slices"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/gang"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// GangScheduler finds the nodes for jobs that take them all at once.
type GangScheduler interface {
	// MakeWay reports whether a gang can have its nodes, after the pending pods that are ahead of it.
	MakeWay(members []quota.Pods, isAhead func(*state.Pod) bool) bool
	// Bind binds a new pod at once, if a node has room for it.
	Bind(*state.Pod)
	// MayGetNode reports whether any group is starting a node for a class, or may still add one.
	MayGetNode(*state.PodClass) bool
	// WhyWaiting explains why MakeWay has refused a gang, and returns the group that this names, if any.
	WhyWaiting(members []quota.Pods) (quotaguard.Wait, *state.Group)
	// Cause is like WhyWaiting, but costs less and may leave out the detail.
	Cause(members []quota.Pods) (quotaguard.Wait, *state.Group)
}

// gangState is the state of a job that has all its pods or none. Its first set waits for all of them.
type gangState struct {
	// members holds the pods of each set, while the job waits.
	members []quota.Pods
	// retry is set while it waits before it asks again for nodes that it has given back.
	retry *timeline.Event
	// stuck is why one of its pods got no node, when it last gave them back.
	stuck quotaguard.Reason
}

// RetryGangs lets the gangs that lack nodes of a group ask again. They do so even if the group cannot grow, since their
// reason may have changed.
func (m *Manager) RetryGangs(g *state.Group) { m.blocked.groups.Add(g) }

// updateMembers notes the classes that a gang's pods would have now.
func (m *Manager) updateMembers(w *owner) {
	w.gang.members = make([]quota.Pods, len(w.sets))
	for i, s := range w.sets {
		w.gang.members[i] = quota.Pods{Class: m.state.ClassOf(s.template, s.assignment()), Count: s.Wanted()}
	}
}

// startGang creates all of a gang's pods if they can have their nodes. Its quotas must have room for them. It reports
// whether the gang has left its wait queue.
func (m *Manager) startGang(first *podSet) (hasLeft bool) {
	w := first.owner
	isAhead := func(p *state.Pod) bool { return p.Compare(first.Order) < 0 || p.Serial > m.passBegan }
	if !m.config.Gangs.MakeWay(w.gang.members, isAhead) {
		wait, g := m.config.Gangs.Cause(w.gang.members)
		hasLeft = m.requeueByCause(first, wait.Reason, g)
		if hasLeft {
			m.waitsChanged.Add(w)
		}
		return hasLeft
	}
	m.unblock(first)
	m.waitsChanged.Add(w)
	for i, members := range w.gang.members {
		for range members.Count {
			p := m.newPod(w.sets[i], members.Class)
			m.state.AddPod(p)
			m.config.Gangs.Bind(p)
		}
	}
	return true
}

// requeueByCause moves a gang that lacks nodes behind the others that do for the same cause, and reports whether it has
// moved.
func (m *Manager) requeueByCause(first *podSet, reason quotaguard.Reason, g *state.Group) (hasMoved bool) {
	key := first.initialKey()
	key.reason, key.group = reason, g
	return m.blocked.move(first, key)
}

// requeueGang deletes the pods that a gang has left, so that it asks for all of them again.
func (m *Manager) requeueGang(w *owner) {
	for _, p := range slices.Collect(w.allPods) {
		m.state.DeletePod(p.Pod, state.Unwanted)
	}
	m.sync(w.sets[0])
}

// onPodWaitChanged has a gang give its nodes back if one of its pods can get none, as when another pod has taken it.
func (m *Manager) onPodWaitChanged(p *state.Pod) {
	w := m.pods[p].set.owner
	m.waitsChanged.Add(w)
	if w.gang == nil || w.gang.retry != nil || p.Wait == nil {
		return
	}
	if !gang.IsStuck(p.Wait.Reason, func() bool { return m.config.Gangs.MayGetNode(p.Class) }) {
		return
	}
	w.gang.stuck = p.Wait.Reason
	// Others are still looking at the pods, so they are deleted only afterwards.
	w.gang.retry = m.timeline.After(0, timeline.Completion, func() {
		w.gang.retry = nil
		if w.hasEnded || w.startedPods == w.gangSize {
			return
		}
		m.recordEviction(w, w.sets, gang.GaveUp, true)
		w.gang.retry = m.timeline.After(gang.Retry, timeline.Arrival, func() {
			w.gang.retry = nil
			m.sync(w.sets[0])
		})
		m.requeueGang(w)
		m.waitsChanged.Add(w)
	})
}
