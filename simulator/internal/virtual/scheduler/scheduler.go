// Package scheduler simulates kube-scheduler in the virtual engine: it filters and scores nodes, preempts, and binds.
package scheduler

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// Config is what a Scheduler needs.
type Config struct {
	State *state.State
	// OnRetry, if set, is called for each class with topology constraints that a change of some node makes the
	// scheduler try again. The same change may let the autoscaler help it.
	OnRetry func(*state.PodClass)
	// Seed picks one of the outcomes where kube-scheduler breaks a tie at random.
	Seed uint64
	// Exhaustive tries every pending pod on every node in each pass. Tests hold the shortcuts to its answers.
	Exhaustive bool
}

// Scheduler binds the state's pending pods. A class that has found no node is tried again only after a change
// that could help it.
type Scheduler struct {
	config Config
	state  *state.State
	index  *nodeIndex

	// untried holds the classes that have not been tried since they got pending pods, or since the policy changed.
	untried worklist.Set[*state.PodClass]
	// freed holds the nodes that may have more room than at the last pass.
	freed worklist.Set[*state.Node]
	// constrained holds the pending classes that are not plain. A change of any node may help those, and
	// anyNodeChanged is set if there has been one since the last pass.
	constrained    sets.Set[*state.PodClass]
	anyNodeChanged bool
	// unmarked holds the pods that have been queued since the last MarkPending.
	unmarked []*state.Pod
	// siblings holds the bound pods of each controller whose pods are spread.
	siblings map[types.UID]*siblings

	// rng breaks ties, as kube-scheduler does. Each pod seeds it, so that every run is the same.
	rng    *rand.Rand
	source *rand.PCG
	// candidates is kept only to save allocating it.
	candidates []candidate
}

// New returns a Scheduler that follows the state's changes.
func New(config Config) *Scheduler {
	source := &rand.PCG{}
	s := &Scheduler{
		config:      config,
		state:       config.State,
		index:       newNodeIndex(len(config.State.Groups)),
		constrained: sets.New[*state.PodClass](),
		siblings:    map[types.UID]*siblings{},
		rng:         rand.New(source),
		source:      source,
	}
	events := &s.state.Events
	events.ClassQueued.Subscribe(s.untried.Add)
	events.ClassDrained.Subscribe(func(class *state.PodClass) { s.constrained.Delete(class) })
	events.PodQueued.Subscribe(func(p *state.Pod) { s.unmarked = append(s.unmarked, p) })
	events.PodBound.Subscribe(s.onPodBound)
	events.PodDeleted.Subscribe(s.onPodDeleted)
	events.NodeUpdated.Subscribe(s.onNodeUpdated)
	events.NodeCandidacyChanged.Subscribe(s.index.update)
	events.NodeDeleted.Subscribe(s.onNodeDeleted)
	events.PolicyChanged.Subscribe(s.onPolicyChanged)
	return s
}

func (s *Scheduler) onPodBound(p *state.Pod) {
	s.index.countPod(p, 1)
	s.countSibling(p, 1)
	s.anyNodeChanged = true
}

func (s *Scheduler) onPodDeleted(p state.PodDeletion) {
	if p.Node != nil {
		s.index.countPod(p.Pod, -1)
		s.countSibling(p.Pod, -1)
		s.noteFreed(p.Node)
		s.anyNodeChanged = true
	}
}

func (s *Scheduler) onNodeUpdated(n *state.Node) {
	s.index.update(n)
	s.noteFreed(n)
	s.anyNodeChanged = true
}

// noteFreed notes a node that may have more room. A class that gets pending pods later is tried on all nodes anyway.
func (s *Scheduler) noteFreed(n *state.Node) {
	if n.Group.PendingPods > 0 {
		s.freed.Add(n)
	}
}

func (s *Scheduler) onNodeDeleted(n *state.Node) {
	s.index.delete(n)
	s.anyNodeChanged = true
}

func (s *Scheduler) onPolicyChanged(state.PolicyChange) {
	for class := range s.state.Pending {
		s.untried.Add(class)
	}
}

// HasWork reports whether Schedule might bind a pod.
func (s *Scheduler) HasWork() bool {
	return !s.untried.IsEmpty() || !s.freed.IsEmpty() || (s.anyNodeChanged && len(s.constrained) > 0)
}

// Schedule makes one pass over the pending pods, by priority and age, and binds those that have a node.
func (s *Scheduler) Schedule() {
	classes := s.takeClassesToTry()
	if !s.config.Exhaustive {
		s.state.Pending.Serve(classes, s.TryToBind)
		return
	}
	for _, p := range s.state.Pending.All() {
		s.TryToBind(p)
	}
}

// takeClassesToTry returns the classes that the changes since the last pass may have helped. It may repeat some.
func (s *Scheduler) takeClassesToTry() []*state.PodClass {
	classes := s.untried.Take()
	for _, n := range s.freed.Take() {
		if n.IsDeleted {
			continue
		}
		for class := range n.Group.PendingClasses {
			if s.mayPreempt(class) || class.Matcher.HasRoom(&n.Node) {
				classes = append(classes, class)
			}
		}
	}
	if s.anyNodeChanged {
		for class := range s.constrained {
			classes = append(classes, class)
			if s.config.OnRetry != nil {
				s.config.OnRetry(class)
			}
		}
	}
	s.anyNodeChanged = false
	return classes
}

// ScheduleFirst binds those of the pending pods that isAhead accepts, and leaves the others to the next pass.
func (s *Scheduler) ScheduleFirst(isAhead func(*state.Pod) bool) {
	classes := s.takeClassesToTry()
	if s.config.Exhaustive {
		classes = slices.Collect(maps.Keys(s.state.Pending))
	}
	s.state.Pending.Serve(classes, func(p *state.Pod) bool {
		if !isAhead(p) {
			s.untried.Add(p.Class)
			return false
		}
		return s.TryToBind(p)
	})
}

// NodesWithFreeGPUs yields one of each set of a group's nodes that the scheduler cannot tell apart, with the size of
// that set. It may leave out the nodes that do not have so many GPUs free.
func (s *Scheduler) NodesWithFreeGPUs(g *state.Group, gpus int64) iter.Seq2[*placement.Node, int] {
	return func(yield func(*placement.Node, int) bool) {
		for _, buckets := range s.index.bucketsWithFreeGPUs(g, gpus) {
			for _, b := range buckets {
				if !yield(&b.sample, len(b.nodes)) {
					return
				}
			}
		}
	}
}

// TryToBind binds a pending pod out of turn, if it has a node.
func (s *Scheduler) TryToBind(p *state.Pod) (isBound bool) {
	s.source.Seed(p.Serial, s.config.Seed)
	n := s.selectNode(p)
	if n == nil {
		return false
	}
	s.state.Bind(p, n)
	return true
}

// MarkPending marks the new pods that are still pending. Call it once nothing more happens at the present instant,
// so that a pod which is bound at once is never seen as pending.
func (s *Scheduler) MarkPending() {
	for _, p := range s.unmarked {
		if p.Node == nil && s.state.Pod(p.UID) == p {
			s.state.MarkPending(p)
		}
	}
	s.unmarked = slices.Delete(s.unmarked, 0, len(s.unmarked))
}
