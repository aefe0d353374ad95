package placement

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/resources"
)

// Mismatch says why a new node cannot take a pod. Exactly one of Unselected, Resource, Taint and Filter is set.
type Mismatch struct {
	// Unselected is set if the pod's node selector or node affinity does not match the node.
	Unselected bool
	// Resource names a resource that the node has too little of. Requested and Free are its quantities.
	Resource        corev1.ResourceName
	Requested, Free string
	// Taint is a taint that the pod does not tolerate.
	Taint *corev1.Taint
	// Filter is the message of the plugin that rejected the node, without its leading "node(s)".
	Filter string
}

// Explain returns the first reason why a new copy of a template cannot take the pod, or nil if the pod fits. It checks
// selectors, resources, taints and plugins, in that order.
func (s *Simulation) Explain(pod *PendingPod, template *Node) *Mismatch {
	state := s.stateOf(template)
	if !pod.shape.rules.selects(template.Object) {
		return &Mismatch{Unselected: true}
	}
	if i := state.free.firstShortage(pod.shape.requests); i >= 0 {
		name := s.cluster.resourceNames[i]
		requested := resources.Quantity(name, pod.shape.requests[i])
		free := resources.Quantity(name, max(state.free[i], 0))
		return &Mismatch{Resource: name, Requested: requested.String(), Free: free.String()}
	}
	if taint := pod.shape.rules.untolerated(template.Object); taint != nil {
		return &Mismatch{Taint: taint}
	}
	if status := s.filterNew(pod, state); status != nil {
		return &Mismatch{Filter: strings.TrimPrefix(status.Message(), "node(s) ")}
	}
	return nil
}

// ClaimError returns why a pod's volume claims or resource claims keep it off every node, or "" if they do not.
func (c *Cluster) ClaimError(pod *PendingPod) string {
	switch {
	case pod.IsPlain():
		return ""
	case pod.class.devices != nil && pod.class.devices.failure != "":
		return pod.class.devices.failure
	case len(pod.volumes) == 0:
		return ""
	}
	return c.constraints.volumesOf(pod).failure.Message()
}
