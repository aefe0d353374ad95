package autoscaler

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Action is a decision of a scan, which the engine executes. Only the types in this file implement it.
type Action interface{ isAction() }

// ScaleUp asks the provider for more nodes.
type ScaleUp struct {
	Group string
	Nodes int
}

// ScaleDown asks the provider to delete nodes that are empty.
type ScaleDown struct {
	Group string
	Nodes []*corev1.Node
}

// GiveUp asks the provider to delete instances that failed, or took too long to register.
type GiveUp struct {
	Group       string
	ProviderIDs []string
}

// BackOff reports that a group will not be scaled up for a while. It changes nothing in the cluster.
type BackOff struct{ Group, Why string }

// Postpone asks for a group, or one of its nodes, to be scanned again at Until, even if nothing changes. A caller that
// scans at every interval can ignore it.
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
