package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// The kinds of a MissingClass.
const (
	PriorityClass = "PriorityClass"
	RuntimeClass  = "RuntimeClass"
)

// MissingClass is a class that a pod names and that does not exist.
type MissingClass struct{ Kind, Name string }

// Error uses the API server's words.
func (m MissingClass) Error() string {
	if m.Kind == PriorityClass {
		return fmt.Sprintf("no PriorityClass with name %s was found", m.Name)
	}
	return fmt.Sprintf("RuntimeClass %q not found", m.Name)
}

// addPriorityClass records a class. Of several global defaults, the one with the lowest value counts.
func (c *Chain) addPriorityClass(class *schedulingv1.PriorityClass) {
	c.priorities[class.Name] = class.Value
	c.preemptionPolicies[class.Name] = class.PreemptionPolicy
	if class.GlobalDefault && (c.defaultPriorityClass == "" || class.Value < c.priorities[c.defaultPriorityClass]) {
		c.defaultPriorityClass = class.Name
	}
}

// SetPriority fills in a pod's priority and preemption policy from its class or the default one, unless the pod has a
// priority already. It reports whether the class exists. If not, the priority is 0.
func (c *Chain) SetPriority(pod *corev1.PodSpec) (classExists bool) {
	if pod.Priority != nil {
		return true
	}
	if pod.PriorityClassName == "" {
		pod.PriorityClassName = c.defaultPriorityClass
	}
	priority, known := c.priorities[pod.PriorityClassName]
	pod.Priority = &priority
	pod.PreemptionPolicy = cmp.Or(c.preemptionPolicies[pod.PriorityClassName], pod.PreemptionPolicy)
	return known || pod.PriorityClassName == ""
}

// applyRuntimeClass gives a pod its class's overhead, node selector and tolerations, unless it has an overhead
// already. It reports whether the class exists.
func (c *Chain) applyRuntimeClass(pod *corev1.PodSpec) (classExists bool) {
	name := ptr.Deref(pod.RuntimeClassName, "")
	if name == "" || pod.Overhead != nil {
		return true
	}
	class := c.runtimeClasses[name]
	if class == nil {
		return false
	}
	if class.Overhead != nil {
		pod.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling != nil {
		pod.NodeSelector = labels.Merge(class.Scheduling.NodeSelector, pod.NodeSelector)
		pod.Tolerations = slices.Concat(pod.Tolerations, class.Scheduling.Tolerations)
	}
	return true
}
