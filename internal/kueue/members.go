package kueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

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
	// Spec has had its defaults.
	Spec  *corev1.PodSpec
	Count int
}

// Outcome is what becomes of one Member.
type Outcome struct {
	*Decision
	workload *Workload
	set      int
}

// Decide is Admit for members. Of two with the same priority and age, the earlier in the list goes first.
func (a *Admission) Decide(usage queues.Usage, members []Member) []Outcome {
	outcomes := make([]Outcome, len(members))
	var workloads []*Workload
	var decisions []*Decision
	for _, indexes := range gather(members) {
		first := members[indexes[0]]
		w := &Workload{
			Namespace:  first.Meta.Namespace,
			LocalQueue: a.LocalQueueOf(first.Meta.Namespace, first.Meta.Labels),
			Created:    first.Meta.CreationTimestamp.Time,
		}
		decision := &Decision{}
		for _, i := range indexes {
			claimed := a.Claimed(w.Namespace, dra.RefsOf(&corev1.Pod{Spec: *members[i].Spec}))
			outcomes[i] = Outcome{decision, w, w.AddPods(members[i].Spec, claimed, members[i].Count)}
		}
		var err error
		w.Priority, err = a.PriorityOf(first.Meta.Labels, first.Spec)
		if err = cmp.Or(err, checkGroup(first.Meta, len(indexes))); err != nil {
			decision.Why = err.Error()
			continue
		}
		workloads, decisions = append(workloads, w), append(decisions, decision)
	}
	for i, decision := range a.Admit(usage, workloads) {
		*decisions[i] = decision
	}
	return outcomes
}

// Claimed is what the claims that are made for one pod count as. Kueue charges none that pods share.
func (a *Admission) Claimed(namespace string, refs []dra.Ref) resources.Amounts {
	if len(refs) == 0 {
		return nil
	}
	isShared := func(ref dra.Ref) bool { return ref.Template == "" }
	claims, _ := a.devices.Resolve(namespace, slices.DeleteFunc(slices.Clone(refs), isShared)) // the pod would say
	claimed := resources.Amounts{}
	for _, claim := range claims {
		claimed.Add(a.devices.Classes.Charge(claim), 1)
	}
	return claimed
}

// Join makes an object one of the given number of members of a group, in the queue that its parent's labels name.
func Join(member *metav1.ObjectMeta, parentLabels map[string]string, group string, size int) {
	for _, key := range []string{queues.QueueLabel, PriorityClassLabel} {
		if value := parentLabels[key]; value != "" {
			metav1.SetMetaDataLabel(member, key, value)
		}
	}
	metav1.SetMetaDataLabel(member, PodGroupLabel, group)
	metav1.SetMetaDataAnnotation(member, PodGroupSize, strconv.Itoa(size))
}

// gather returns the indexes of each workload's members.
func gather(members []Member) (workloads [][]int) {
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

func checkGroup(meta *metav1.ObjectMeta, members int) error {
	group := meta.Labels[PodGroupLabel]
	if group == "" {
		return nil
	}
	size, err := strconv.Atoi(meta.Annotations[PodGroupSize])
	if err != nil {
		return fmt.Errorf("metadata.annotations[%s]: pod group %s needs a number here", PodGroupSize, group)
	}
	if members < size {
		return fmt.Errorf("pod group %s has %d of its %d pods", group, members, size)
	}
	return nil
}

// Release changes an admitted member's pods, as Kueue does.
func (o Outcome) Release(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	meta.Labels = labels.Merge(meta.Labels, labels.Set{queues.LocalQueueLabel: o.workload.LocalQueue})
	if name := o.Queue.Object.Name; len(content.IsLabelValue(name)) == 0 {
		meta.Labels[queues.ClusterQueueLabel] = name
	}
	for _, name := range slices.Sorted(maps.Keys(o.Flavors[o.set])) {
		flavor := o.Flavors[o.set][name]
		if len(flavor.NodeLabels) > 0 {
			spec.NodeSelector = labels.Merge(spec.NodeSelector, flavor.NodeLabels)
		}
		for _, toleration := range flavor.Tolerations {
			if !slices.Contains(spec.Tolerations, toleration) {
				spec.Tolerations = append(slices.Clip(spec.Tolerations), toleration)
			}
		}
	}
	isKueues := func(gate corev1.PodSchedulingGate) bool { return gate.Name == queues.KueueGate }
	spec.SchedulingGates = slices.DeleteFunc(slices.Clone(spec.SchedulingGates), isKueues)
}

// Charge adds some of an admitted member's pods to the usage of a later set of queues.
func (o Outcome) Charge(usage queues.Usage, later *queues.Set, count int) {
	q := later.Get(queues.Name{Kind: queues.ClusterQueue, Name: o.Queue.Object.Name})
	set := o.workload.PodSets[o.set]
	requests := AsAdmitted(set.Spec).Requests
	requests.Add(set.Claimed, 1)
	for name, flavor := range o.Flavors[o.set] {
		usage.Add(q, queues.Slot{Flavor: flavor.Name, Resource: name}, resources.Times(requests[name], count))
	}
}
