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
		group := make([]Member, len(indexes))
		for i, index := range indexes {
			group[i] = members[index]
		}
		w, own := a.Prepare(group)
		for i, index := range indexes {
			outcomes[index] = own[i]
		}
		if decision := own[0].Decision; decision.Why == "" {
			workloads, decisions = append(workloads, w), append(decisions, decision)
		}
	}
	for i, decision := range a.Admit(usage, workloads) {
		*decisions[i] = decision
	}
	return outcomes
}

// Prepare makes one workload of a group's members. Their outcomes share a Decision, for the caller to
// fill with Admit's. Its Why is set already if the workload cannot be put to Admit.
func (a *Admission) Prepare(members []Member) (*Workload, []Outcome) {
	first, decision := members[0], &Decision{}
	w := &Workload{
		Namespace:  first.Meta.Namespace,
		LocalQueue: a.LocalQueueOf(first.Meta.Namespace, first.Meta.Labels),
		Created:    first.Meta.CreationTimestamp.Time,
	}
	outcomes := make([]Outcome, len(members))
	for i, member := range members {
		claimed := a.Claimed(w.Namespace, dra.RefsOf(&corev1.Pod{Spec: *member.Spec}))
		outcomes[i] = Outcome{decision, w, w.AddPods(member.Spec, claimed, member.Count)}
	}
	var err error
	w.Priority, err = a.PriorityOf(first.Meta.Labels, first.Spec)
	if err = cmp.Or(err, checkGroup(first.Meta, len(members))); err != nil {
		decision.Why = err.Error()
	}
	return w, outcomes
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

// JoinPodGroup makes an object one of the given number of members of a group, in the queue that its parent's labels name.
func JoinPodGroup(member *metav1.ObjectMeta, parentLabels map[string]string, group string, size int) {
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

// ApplyTo changes an admitted member's pods, as Kueue does.
func (o Outcome) ApplyTo(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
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
// A negative count gives their quota back.
func (o Outcome) Charge(usage queues.Usage, later *queues.Set, count int) {
	q := later.Get(queues.Name{Kind: queues.ClusterQueue, Name: o.Queue.Object.Name})
	set := &o.workload.PodSets[o.set]
	for name, flavor := range o.Flavors[o.set] {
		each := resources.Sum(set.requests[name], set.Claimed[name])
		if name == corev1.ResourcePods {
			each = 1
		}
		amount := resources.Times(each, max(count, -count))
		usage.Add(q, queues.FlavorResource{Flavor: flavor.Name, Resource: name}, int64(cmp.Compare(count, 0))*amount)
	}
}

// Key is equal for outcomes whose Release changes a pod in the same way, while the queues stay as they are.
func (o Outcome) Key() string {
	parts := []string{o.Queue.Object.Name, o.workload.LocalQueue}
	for _, group := range o.Queue.ResourceGroups {
		for _, name := range group.Resources {
			if flavor := o.Flavors[o.set][name]; flavor != nil {
				parts = append(parts, flavor.Name)
			}
		}
	}
	return strings.Join(parts, "/")
}
