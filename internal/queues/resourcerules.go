package queues

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/resources"
)

// ResourceRules turn a pod's requests into what a ClusterQueue is charged. They come from Kueue's Configuration, and
// never change. A nil ResourceRules charges the requests as they are.
type ResourceRules struct {
	// ExcludedPrefixes holds the beginnings of the names of the resources that are not charged.
	ExcludedPrefixes []string
	// Transformations is keyed by the input resource.
	Transformations map[corev1.ResourceName]Transformation
}

// Transformation charges other resources for a requested one, which is its input.
type Transformation struct {
	// Replace is set if the input itself is not charged.
	Replace bool
	// MultiplyBy, if set, names a resource whose request multiplies the outputs. It is ignored in a pod that has none.
	MultiplyBy corev1.ResourceName
	// Outputs holds what one unit of the input is charged. A negative quantity offsets other outputs.
	Outputs corev1.ResourceList
}

// Apply returns what a ClusterQueue is charged for one pod's requests. It drops the excluded resources first, so that
// those are neither inputs nor multipliers, and never transforms an output again. The resource "pods" stays as it is.
// Apply does not change requests, but returns that same map if r is nil.
func (r *ResourceRules) Apply(requests resources.Amounts) resources.Amounts {
	if r == nil {
		return requests
	}
	charged := make(resources.Amounts, len(requests))
	outputs := corev1.ResourceList{}
	for name, amount := range requests {
		if name == corev1.ResourcePods {
			charged[name] = amount
			continue
		}
		if r.excludes(name) {
			continue
		}
		transformation := r.Transformations[name]
		if !transformation.Replace {
			charged[name] = amount
		}
		for output, perUnit := range transformation.Outputs {
			part := product(perUnit, resources.Quantity(name, amount))
			if by := transformation.MultiplyBy; requests[by] > 0 && !r.excludes(by) {
				part = product(part, resources.Quantity(by, requests[by]))
			}
			part.Add(outputs[output])
			outputs[output] = part
		}
	}
	// From omits a negative total, so that an output never lowers what the pod itself requests.
	delete(outputs, corev1.ResourcePods)
	charged.Add(resources.From(outputs), 1)
	return charged
}

// Inputs lists the resources that the transformations read, in no particular order.
func (r *ResourceRules) Inputs() (names []corev1.ResourceName) {
	for input, transformation := range r.Transformations {
		names = append(names, input)
		if transformation.MultiplyBy != "" {
			names = append(names, transformation.MultiplyBy)
		}
	}
	return names
}

func (r *ResourceRules) excludes(name corev1.ResourceName) bool {
	return slices.ContainsFunc(r.ExcludedPrefixes, func(prefix string) bool {
		return strings.HasPrefix(string(name), prefix)
	})
}

// product multiplies two quantities exactly, and changes neither.
func product(a, b resource.Quantity) resource.Quantity {
	a = a.DeepCopy()
	value := a.AsDec()
	value.Mul(value, b.AsDec())
	return *resource.NewDecimalQuantity(*value, resource.DecimalSI)
}

// ChargedTo returns the usage with a queue's ResourceRules applied to its requests.
func (p PodUsage) ChargedTo(q *Queue) PodUsage {
	p.Requests = q.ResourceRules.Apply(p.Requests)
	return p
}
