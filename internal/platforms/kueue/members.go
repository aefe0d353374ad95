package kueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// Member is a Job or a pod that waits to be admitted. The members of one pod group are one workload.
type Member struct {
	Meta *metav1.ObjectMeta
	// Spec is the spec of its pods, with all defaults applied.
	Spec  *corev1.PodSpec
	Count int
}

// Outcome is the Decision on a Member's workload, with what is needed to apply it to that member.
type Outcome struct {
	*Decision
	workload *Workload
	// podSet is the index of the member's pod set in the workload.
	podSet int
}

// Decide groups members into workloads and admits those that fit, as Admit does. The outcomes are indexed like members.
// Of two workloads with the same priority and age, the earlier in the list goes first.
func (a *Admission) Decide(usage queues.Usage, members []Member) []Outcome {
	outcomes := make([]Outcome, len(members))
	var workloads []*Workload
	var decisions []*Decision
	for _, indexes := range groupMembers(members) {
		group := make([]Member, len(indexes))
		for i, index := range indexes {
			group[i] = members[index]
		}
		w, prepared := a.Prepare(group)
		for i, index := range indexes {
			outcomes[index] = prepared[i]
		}
		if decision := prepared[0].Decision; decision.Why == "" {
			workloads = append(workloads, w)
			decisions = append(decisions, decision)
		}
	}
	for i, decision := range a.Admit(usage, workloads) {
		*decisions[i] = decision
	}
	return outcomes
}

// Prepare builds one workload from the members of a pod group, or from a single member. Their outcomes share one
// Decision, which the caller overwrites with the result of Admit. If its Why is set already, the priority class is
// missing or the pod group is invalid or incomplete, and the workload must not be passed to Admit.
func (a *Admission) Prepare(members []Member) (*Workload, []Outcome) {
	first := members[0]
	decision := &Decision{}
	w := &Workload{
		Namespace:  first.Meta.Namespace,
		LocalQueue: a.LocalQueueOf(first.Meta.Namespace, first.Meta.Labels),
		Created:    first.Meta.CreationTimestamp.Time,
	}
	outcomes := make([]Outcome, len(members))
	for i, member := range members {
		claimed := a.Claimed(w.Namespace, dra.RefsOf(&corev1.Pod{Spec: *member.Spec}))
		podSet := w.AddPods(member.Spec, claimed, member.Count)
		outcomes[i] = Outcome{Decision: decision, workload: w, podSet: podSet}
	}
	priority, priorityErr := a.PriorityOf(first.Meta.Labels, first.Spec)
	w.Priority = priority
	if err := cmp.Or(priorityErr, checkPodGroup(first.Meta, len(members))); err != nil {
		*decision = notQueued(err)
	}
	return w, outcomes
}

// Claimed returns what a queue is charged for one pod's resource claims. Kueue charges only those that are created from
// a template, and none that pods can share.
func (a *Admission) Claimed(namespace string, refs []dra.Ref) resources.Amounts {
	if len(refs) == 0 {
		return nil
	}
	isShared := func(ref dra.Ref) bool { return ref.Template == "" }
	// A missing template is charged nothing. It keeps the pod from being scheduled, not from being admitted.
	claims, _ := a.devices.Resolve(namespace, slices.DeleteFunc(slices.Clone(refs), isShared))
	claimed := resources.Amounts{}
	for _, claim := range claims {
		claimed.Add(a.devices.Classes.Charge(claim), 1)
	}
	return claimed
}

// JoinPodGroup labels an object as a member of a pod group of the given size. It copies the queue and the priority
// class from the labels of the object's parent.
func JoinPodGroup(member *metav1.ObjectMeta, parentLabels map[string]string, group string, size int) {
	for _, key := range []string{queues.QueueLabel, PriorityClassLabel} {
		if value := parentLabels[key]; value != "" {
			metav1.SetMetaDataLabel(member, key, value)
		}
	}
	metav1.SetMetaDataLabel(member, PodGroupLabel, group)
	metav1.SetMetaDataAnnotation(member, PodGroupSize, strconv.Itoa(size))
}

// groupMembers returns the indexes of each workload's members. Members with the same namespace and pod group are one
// workload, and any other member is a workload by itself.
func groupMembers(members []Member) (workloads [][]int) {
	groups := map[types.NamespacedName]int{}
	for i, m := range members {
		group := types.NamespacedName{Namespace: m.Meta.Namespace, Name: m.Meta.Labels[PodGroupLabel]}
		if known, found := groups[group]; found && group.Name != "" {
			workloads[known] = append(workloads[known], i)
			continue
		}
		groups[group] = len(workloads)
		workloads = append(workloads, []int{i})
	}
	return workloads
}

// checkPodGroup returns an error if an object's pod group has no valid size, or has fewer members than that.
func checkPodGroup(meta *metav1.ObjectMeta, members int) error {
	group := meta.Labels[PodGroupLabel]
	if group == "" {
		return nil
	}
	size, err := strconv.Atoi(meta.Annotations[PodGroupSize])
	if err != nil {
		const format = "metadata.annotations[%s]: pod group %s needs a number here"
		return misconfiguredError{fmt.Errorf(format, PodGroupSize, group)}
	}
	if members < size {
		return fmt.Errorf("pod group %s has %d of its %d pods", group, members, size)
	}
	return nil
}

// ApplyTo changes an admitted member's pod as Kueue does: it adds the queues' labels and the flavors' node labels and
// tolerations, and removes Kueue's scheduling gate. It replaces maps and slices, and does not write into them.
func (o Outcome) ApplyTo(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	meta.Labels = labels.Merge(meta.Labels, labels.Set{queues.LocalQueueLabel: o.workload.LocalQueue})
	if name := o.Queue.Object.Name; len(content.IsLabelValue(name)) == 0 {
		meta.Labels[queues.ClusterQueueLabel] = name
	}
	for _, name := range slices.Sorted(maps.Keys(o.Flavors[o.podSet])) {
		flavor := o.Flavors[o.podSet][name]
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

// Charge adds count of an admitted member's pods to a usage, in their assigned flavors. A negative count releases their
// quota. It looks the ClusterQueue up by name in current, since the set may have been rebuilt after admission.
func (o Outcome) Charge(usage queues.Usage, current *queues.Set, count int) {
	q := current.Get(queues.Name{Kind: queues.ClusterQueue, Name: o.Queue.Object.Name})
	set := &o.workload.PodSets[o.podSet]
	for name, flavor := range o.Flavors[o.podSet] {
		each := resources.Sum(set.requests[name], set.Claimed[name])
		if name == corev1.ResourcePods {
			each = 1
		}
		amount := resources.Times(each, max(count, -count))
		if count < 0 {
			amount = -amount
		}
		usage.Add(q, queues.FlavorResource{Flavor: flavor.Name, Resource: name}, amount)
	}
}

// Key returns a string that is equal for admitted outcomes whose ApplyTo changes a pod in the same way, as long as the
// queues do not change.
func (o Outcome) Key() string {
	parts := []string{o.Queue.Object.Name, o.workload.LocalQueue}
	for _, group := range o.Queue.ResourceGroups {
		for _, name := range group.Resources {
			if flavor := o.Flavors[o.podSet][name]; flavor != nil {
				parts = append(parts, flavor.Name)
			}
		}
	}
	return strings.Join(parts, "/")
}
