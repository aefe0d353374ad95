package state

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/quotaguard"
)

// Pod is a pod that has not finished. Its object is changed in place, and shares what it can with its class's.
type Pod struct {
	corev1.Pod
	worklist.Order
	Class *PodClass
	// Node is nil while the pod is pending.
	Node *Node
	// Placement is how placement sees it.
	Placement placement.Pod
	// Wait is why the pod is pending. It is nil until that is known.
	Wait *quotaguard.Wait
	// WasMarkedPending is set once the scheduler has left it without a node. Most pods are bound at once.
	WasMarkedPending bool
}

// IsDaemon reports whether the pod is a DaemonSet's.
func (p *Pod) IsDaemon() bool { return p.Placement.DaemonSet != "" }

// Pod returns the pod that has a UID, or nil.
func (s *State) Pod(uid types.UID) *Pod { return s.pods[uid] }

// PodCount returns the number of pods.
func (s *State) PodCount() int { return len(s.pods) }

// Pods returns all pods, oldest first.
func (s *State) Pods() []*Pod {
	return slices.SortedFunc(maps.Values(s.pods), func(a, b *Pod) int { return cmp.Compare(a.Serial, b.Serial) })
}

// NewPod returns a pod of a class that is not in the cluster yet. The caller completes its metadata, and passes it
// to AddPod or AddDaemonPod.
func (s *State) NewPod(class *PodClass, name string) *Pod {
	p := &Pod{
		Pod:       *class.Pod,
		Order:     worklist.Order{Priority: class.Priority, Serial: s.NextSerial()},
		Class:     class,
		Placement: class.Placement,
	}
	p.Name = name
	p.UID = UIDOf(p.Serial)
	p.CreationTimestamp.Time = s.config.Clock.Now()
	p.Status.Phase = corev1.PodPending
	return p
}

// AddPod adds a pending pod.
func (s *State) AddPod(p *Pod) {
	s.pods[p.UID] = p
	p.Class.Namespace.PodCount++
	s.Events.PodCreated.emit(p)
	s.enqueue(p)
}

// AddDaemonPod adds a pod of the named DaemonSet, which starts on its node with no scheduler.
func (s *State) AddDaemonPod(p *Pod, daemonSet string, n *Node) {
	p.Placement.DaemonSet = daemonSet
	s.pods[p.UID] = p
	p.Class.Namespace.PodCount++
	s.Events.PodCreated.emit(p)
	s.start(p, n)
}

// Bind starts a pending pod on a node.
func (s *State) Bind(p *Pod, n *Node) {
	s.dequeue(p)
	s.start(p, n)
}

func (s *State) start(p *Pod, n *Node) {
	p.Node = n
	p.Spec.NodeName = n.Name
	p.Status.Phase = corev1.PodRunning
	p.Status.Conditions = nil
	n.BoundPods = append(n.BoundPods, p)
	n.Pods = n.Pods.With(&p.Placement)
	s.Events.PodBound.emit(p)
}

// Unschedulable is the conditions of every pod for which the scheduler has found no node. It must not be changed.
var Unschedulable = []corev1.PodCondition{
	{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
}

// MarkPending records that the scheduler has left a pod without a node. A pod that the default scheduler looks at
// gets the Unschedulable condition.
func (s *State) MarkPending(p *Pod) {
	if p.Class.IsSchedulable() && p.Status.Conditions == nil {
		p.Status.Conditions = Unschedulable
	}
	p.WasMarkedPending = true
	s.Events.PodMarkedPending.emit(p)
}

// SetWait records why a pod is pending. nil stands for a reason that is not known.
func (s *State) SetWait(p *Pod, wait *quotaguard.Wait) {
	if !ptr.Equal(p.Wait, wait) {
		p.Wait = wait
		s.Events.PodWaitChanged.emit(p)
	}
}

// Reclassify moves a pending pod to a class that differs from its own only in tolerations.
func (s *State) Reclassify(p *Pod, class *PodClass) {
	s.dequeue(p)
	p.Class = class
	p.Spec.Tolerations = class.Pod.Spec.Tolerations
	p.Placement = class.Placement
	s.enqueue(p)
}

// Cause is why a pod is deleted.
type Cause int

// The causes.
const (
	// Succeeded is for a pod whose run time is over.
	Succeeded Cause = iota
	// DeadlineExceeded is for a pod that has run for its activeDeadlineSeconds.
	DeadlineExceeded
	// Preempted is for a pod that the scheduler evicts, Drained for one that the autoscaler does, and NodeLost for one
	// whose node is deleted.
	Preempted
	Drained
	NodeLost
	// Unwanted is for a pod that its own controller deletes.
	Unwanted
)

// PodDeletion is a pod that has left the cluster. Its Node is still the one that it had, if any.
type PodDeletion struct {
	*Pod
	Cause Cause
}

// DeletePod removes a pod, pending or bound. It ignores a pod that has gone, since the loss of one pod may take the
// rest of its job with it.
func (s *State) DeletePod(p *Pod, cause Cause) {
	if p == nil || s.pods[p.UID] != p {
		return
	}
	switch cause {
	case Succeeded:
		p.Status.Phase = corev1.PodSucceeded
	case DeadlineExceeded:
		p.Status.Phase = corev1.PodFailed
	}
	delete(s.pods, p.UID)
	p.Class.Namespace.PodCount--
	if n := p.Node; n != nil {
		n.BoundPods = slices.DeleteFunc(n.BoundPods, func(each *Pod) bool { return each == p })
		n.Pods = n.Pods.Without(&p.Placement)
	} else {
		s.dequeue(p)
	}
	s.Events.PodDeleted.emit(PodDeletion{p, cause})
}

func (s *State) enqueue(p *Pod) {
	class := p.Class
	isFirst := len(s.Pending[class]) == 0
	s.Pending.Add(class, p)
	s.countPending(class, 1)
	if isFirst {
		for _, g := range class.FeasibleGroups {
			g.PendingClasses.Insert(class)
		}
		s.Events.ClassQueued.emit(class)
	}
	s.Events.PodQueued.emit(p)
}

func (s *State) countPending(class *PodClass, delta int) {
	s.PendingPods += delta
	for _, g := range class.FeasibleGroups {
		g.PendingPods += delta
	}
}

func (s *State) dequeue(p *Pod) {
	class := p.Class
	s.Pending.Remove(class, p)
	s.countPending(class, -1)
	if len(s.Pending[class]) == 0 {
		for _, g := range class.FeasibleGroups {
			g.PendingClasses.Delete(class)
		}
		s.Events.ClassDrained.emit(class)
	}
	s.SetWait(p, nil)
}
