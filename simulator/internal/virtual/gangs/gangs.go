// Package gangs is the virtual engine's gang scheduler. It finds out whether a gang can have all its nodes: those that
// run, those that are starting, and those that the groups may still get.
package gangs

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/gang"
	"github.com/quotamark/quotamark/simulator/internal/virtual/provider"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/scheduler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// Config is what a Scheduler needs.
type Config struct {
	State     *state.State
	Scheduler *scheduler.Scheduler
	Provider  *provider.Provider
	// Options says which pods the autoscaler adds no node for.
	Options *caoptions.Options
}

// Scheduler places gangs among the other pending pods. It implements controllers.GangScheduler.
type Scheduler struct{ config Config }

// New returns a Scheduler, which keeps no state of its own.
func New(config Config) *Scheduler { return &Scheduler{config} }

// MakeWay reports whether a gang can have its nodes. If so, it first binds the pending pods that are ahead of the gang,
// and the answer is for the room that those leave.
func (s *Scheduler) MakeWay(members []quota.Pods, isAhead func(*state.Pod) bool) bool {
	if !s.fits(members) {
		return false
	}
	before := len(s.config.State.Pending)
	s.config.Scheduler.ScheduleFirst(isAhead)
	return before == 0 || s.fits(members)
}

// Bind binds one of a gang's pods at once, if a node that runs has room for it.
func (s *Scheduler) Bind(p *state.Pod) { s.config.Scheduler.TryToBind(p) }

func (s *Scheduler) fits(members []quota.Pods) bool {
	pods := make([]gang.Pods, len(members))
	fewestGPUs := int64(math.MaxInt64)
	for i, each := range members {
		pods[i] = podsOf(each.Class, each.Count)
		fewestGPUs = min(fewestGPUs, each.Class.GPUs)
	}
	groups := feasibleGroups(members)
	var running []gang.Nodes
	for _, g := range groups {
		for n, count := range s.config.Scheduler.NodesWithFreeGPUs(g, min(fewestGPUs, g.GPUs)) {
			running = append(running, gang.Nodes{Node: n, Count: count})
		}
	}
	if gang.Fits(pods, running) {
		return true
	}
	future := s.futureNodes(groups, members[0].Class)
	return len(future) > 0 && gang.Fits(pods, append(running, future...))
}

// futureNodes returns the nodes that some groups are starting or may still get for a class, without the room that the
// pending pods will take.
func (s *Scheduler) futureNodes(groups []*state.Group, class *state.PodClass) (nodes []gang.Nodes) {
	pending := sets.New[*state.PodClass]()
	for _, g := range groups {
		if count := s.nodesToCome(g, class); count > 0 {
			nodes = append(nodes, gang.Nodes{Node: s.newNodeOf(g), Count: count})
			maps.Copy(pending, g.PendingClasses)
		}
	}
	bySerial := func(a, b *state.PodClass) int { return cmp.Compare(a.Serial, b.Serial) }
	for _, each := range slices.SortedFunc(maps.Keys(pending), bySerial) {
		if s.triggersScaleUp(each) {
			nodes, _ = gang.Place(podsOf(each, len(s.config.State.Pending[each])), nodes)
		}
	}
	return nodes
}

// nodesToCome returns how many nodes a group is starting, or may still get for a class.
func (s *Scheduler) nodesToCome(g *state.Group, class *state.PodClass) (count int) {
	for _, n := range g.Starting {
		if n.Failure == nil {
			count++
		}
	}
	if s.triggersScaleUp(class) && !s.config.Provider.IsOutOfStock(g) {
		count += s.config.Provider.Headroom(g)
	}
	return count
}

// MayGetNode reports whether any group is starting a node for a class, or may still add one.
func (s *Scheduler) MayGetNode(class *state.PodClass) bool {
	for _, g := range class.FeasibleGroups {
		if s.nodesToCome(g.Group, class) > 0 {
			return true
		}
	}
	return false
}

func (s *Scheduler) triggersScaleUp(class *state.PodClass) bool {
	return class.IsSchedulable() && !s.config.Options.IsExpendable(class.Pod)
}

// newNodeOf returns a new node of a group, with its DaemonSet pods.
func (s *Scheduler) newNodeOf(g *state.Group) *placement.Node {
	if len(s.config.State.DaemonSets) == 0 {
		return g.EmptyNode
	}
	return placement.NewDaemonSets(s.config.State.DaemonSets, true).Template(g.EmptyNode.Object, nil)
}

// WhyWaiting is Cause, with the guard's explanation for a pod that fits no group.
func (s *Scheduler) WhyWaiting(members []quota.Pods) (quotaguard.Wait, *state.Group) {
	wait, g := s.Cause(members)
	if i := slices.IndexFunc(members, fitsNoGroup); i >= 0 {
		wait.Detail = s.config.Provider.WhyFitsNoGroup(members[i].Class)
	}
	return wait, g
}

func fitsNoGroup(pods quota.Pods) bool { return len(pods.Class.FeasibleGroups) == 0 }

// Cause returns why a gang cannot have its nodes, and the first of its groups that a stock-out or a ceiling stops, or
// else the last. If a pod fits no group, there is no group and no detail, which would cost a call of the guard.
func (s *Scheduler) Cause(members []quota.Pods) (wait quotaguard.Wait, g *state.Group) {
	size := 0
	for _, each := range members {
		if fitsNoGroup(each) {
			return quotaguard.Wait{Reason: quotaguard.FitsNoGroup}, nil
		}
		size += each.Count
	}
	for _, g = range feasibleGroups(members) {
		// A stock-out does not matter to a group that would get no node anyway.
		if s.config.Provider.IsOutOfStock(g) && len(g.Starting)+s.config.Provider.Headroom(g) > 0 {
			return gang.WaitForStock(size, g.Name), g
		}
		if wait = gang.WaitFor(size, g.Name, s.config.Provider.LimitOfHeadroom(g)); wait.Reason.IsCeiling() {
			break
		}
	}
	return wait, g
}

func podsOf(class *state.PodClass, count int) gang.Pods {
	return gang.Pods{Pod: &class.Placement, Matcher: class.Matcher, Count: count}
}

func feasibleGroups(members []quota.Pods) (groups []*state.Group) {
	for _, each := range members {
		for _, g := range each.Class.FeasibleGroups {
			if !slices.Contains(groups, g.Group) {
				groups = append(groups, g.Group)
			}
		}
	}
	return groups
}
