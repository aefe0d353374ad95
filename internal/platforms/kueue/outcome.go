package kueue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/queues"
)

// Outcome is one Member's part of a workload. Its methods hold while the workload is admitted.
type Outcome struct {
	*Workload
	// podSet is the index of the member's pod set in the workload.
	podSet int
}

// Parallelism returns how many pods a Job has been admitted with, if it allows partial admission.
func (o Outcome) Parallelism() (pods int, allowsPartial bool) {
	set := &o.PodSets[o.podSet]
	return set.admittedCount, set.MinCount > 0
}

// ApplyTo changes the member's pod as Kueue does: it adds the queues' labels and the flavors' node labels and
// tolerations, and removes Kueue's scheduling gate. It replaces maps and slices, and does not write into them.
func (o Outcome) ApplyTo(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	meta.Labels = labels.Merge(meta.Labels, labels.Set{queues.LocalQueueLabel: o.LocalQueue})
	if name := o.Queue.Object.Name; len(content.IsLabelValue(name)) == 0 {
		meta.Labels[queues.ClusterQueueLabel] = name
	}
	byResource := func(a, b assignedFlavor) int { return cmp.Compare(a.resource, b.resource) }
	for _, flavor := range slices.SortedFunc(slices.Values(o.PodSets[o.podSet].flavors), byResource) {
		if len(flavor.NodeLabels) > 0 {
			spec.NodeSelector = labels.Merge(spec.NodeSelector, flavor.NodeLabels)
		}
		for _, toleration := range flavor.Tolerations {
			if !slices.Contains(spec.Tolerations, toleration) {
				spec.Tolerations = append(slices.Clip(spec.Tolerations), toleration)
			}
		}
	}
	isKueueGate := func(gate corev1.PodSchedulingGate) bool { return gate.Name == queues.KueueGate }
	spec.SchedulingGates = slices.DeleteFunc(slices.Clone(spec.SchedulingGates), isKueueGate)
}

// Key returns a string that is equal for outcomes whose ApplyTo changes a pod in the same way, as long as the queues do
// not change.
func (o Outcome) Key() string {
	key := o.Queue.Object.Name + "/" + o.LocalQueue
	var last *queues.Flavor
	for _, flavor := range o.PodSets[o.podSet].flavors {
		if flavor.Flavor != last {
			key += "/" + flavor.Name
		}
		last = flavor.Flavor
	}
	return key
}
