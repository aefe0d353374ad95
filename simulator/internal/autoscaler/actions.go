package autoscaler

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Action is one of the types below.
type Action interface{ isAction() }

// ScaleUp asks the provider for more nodes.
type ScaleUp struct {
	Group string
	Nodes int
}

// ScaleDown has the provider delete nodes that are empty.
type ScaleDown struct {
	Group string
	Nodes []*corev1.Node
}

// GiveUp has the provider delete instances that failed, or took too long to register.
type GiveUp struct {
	Group       string
	ProviderIDs []string
}

// BackOff says that a group is left alone for a while. It is only to be reported.
type BackOff struct{ Group, Why string }

// Postpone says that a group, or one of its nodes, needs another look at some time, even if nothing changes.
// A caller that scans at every interval has nothing to do.
type Postpone struct {
	Group, Node string
	Until       time.Time
}

// SetTaints replaces a Node's taints, unless the Node has changed since the view.
type SetTaints struct {
	Node   *corev1.Node
	Taints []corev1.Taint
}

// Drain evicts pods from a Node.
type Drain struct {
	Node *corev1.Node
	Pods []*corev1.Pod
}

func (ScaleUp) isAction()   {}
func (ScaleDown) isAction() {}
func (GiveUp) isAction()    {}
func (BackOff) isAction()   {}
func (Postpone) isAction()  {}
func (SetTaints) isAction() {}
func (Drain) isAction()     {}
