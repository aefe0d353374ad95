package kueue

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// Member is a Job, a StatefulSet or a pod that Kueue manages. The members of one pod group are one workload.
type Member struct {
	Meta *metav1.ObjectMeta
	// Template is its pods as Kueue judges them. See admission.Chain.ForKueue. It must never be changed.
	Template *corev1.PodTemplateSpec
	Count    int
}

// topologyAnnotations are those by which a pod template asks for topology-aware scheduling.
var topologyAnnotations = []string{
	"kueue.x-k8s.io/podset-required-topology", "kueue.x-k8s.io/podset-preferred-topology",
	"kueue.x-k8s.io/podset-unconstrained-topology", "kueue.x-k8s.io/podset-slice-required-topology",
}

// Prepare fills in a workload from the members of a pod group, or from a single member. The workload must be neither
// admitted nor in a Scheduler. The outcomes are indexed like members. It is not safe for concurrent use.
func (a *Admission) Prepare(w *Workload, members []Member) []Outcome {
	first := members[0].Meta
	w.Namespace = first.Namespace
	w.LocalQueue = a.LocalQueueOf(first.Namespace, first.Labels)
	w.created = first.CreationTimestamp.Time
	w.timestamp = cmp.Or(w.timestamp, w.created)
	w.PodSets = nil
	outcomes := make([]Outcome, len(members))
	var podSetErr error
	for i, member := range members {
		set, err := a.podSetOf(member)
		podSetErr = cmp.Or(podSetErr, err)
		outcomes[i] = Outcome{Workload: w, podSet: w.addPods(set)}
	}
	// The pods' priority is that of the first role that names a class.
	named := max(slices.IndexFunc(members, func(m Member) bool { return m.Template.Spec.PriorityClassName != "" }), 0)
	priority, priorityErr := a.PriorityOf(first.Labels, &members[named].Template.Spec)
	seconds, secondsErr := positiveNumber("labels", first.Labels, MaxExecTimeLabel)
	w.Priority = priority
	w.maxExecTime = time.Duration(seconds) * time.Second
	w.err = cmp.Or(priorityErr, secondsErr, podSetErr, checkPodGroup(first, len(members)))
	return outcomes
}

// podSetOf returns a member's pods. With an error, Kueue would never admit them.
func (a *Admission) podSetOf(member Member) (PodSet, error) {
	spec := &member.Template.Spec
	set := PodSet{
		Spec:     spec,
		Count:    member.Count,
		role:     member.Meta.Annotations[RoleAnnotation],
		podNeeds: a.needsOf(namespacedTemplate{member.Meta.Namespace, member.Template}),
	}
	for _, claim := range spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			return set, fmt.Errorf("its pods name ResourceClaim %s, and Kueue admits only those that have a "+
				"resourceClaimTemplateName", *claim.ResourceClaimName)
		}
	}
	var err error
	set.MinCount, err = positiveNumber("annotations", member.Meta.Annotations, MinParallelismAnnotation)
	return set, err
}

// namespacedTemplate is a pod template, with the namespace in which its claim templates are.
type namespacedTemplate struct {
	namespace string
	*corev1.PodTemplateSpec
}

// maxCachedNeeds bounds the cache of needsOf. A trace can have a template for each of a million jobs.
const maxCachedNeeds = 10_000

// needsOf returns what a template's pods need. It is cached, since the jobs of a trace share few templates.
func (a *Admission) needsOf(template namespacedTemplate) *podNeeds {
	if known := a.needs[template]; known != nil {
		return known
	}
	spec := &template.Spec
	n := &podNeeds{
		requests: a.objects.Configuration.Resources.Apply(requestsOf(spec)),
		claimed:  a.Claimed(template.namespace, dra.RefsOf(&corev1.Pod{Spec: *spec})),
		needsTopology: slices.ContainsFunc(topologyAnnotations, func(key string) bool {
			return metav1.HasAnnotation(template.ObjectMeta, key)
		}),
	}
	n.total = n.requests.Pack().Plus(new(n.claimed.Pack()))
	n.needsKey = fmt.Sprint(n.requests, n.claimed, n.needsTopology, spec.NodeSelector, spec.Tolerations, spec.Affinity)
	if a.needs == nil || len(a.needs) >= maxCachedNeeds {
		a.needs = map[namespacedTemplate]*podNeeds{}
	}
	a.needs[template] = n
	return n
}

// positiveNumber returns the value of a label or an annotation, or 0 if it is not set.
func positiveNumber(field string, values map[string]string, key string) (int, error) {
	text, isSet := values[key]
	if !isSet {
		return 0, nil
	}
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil || number == 0 {
		return 0, misconfiguredError{fmt.Errorf("metadata.%s[%s]: want a number above 0, got %q", field, key, text)}
	}
	return int(number), nil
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

// JoinPodGroup labels an object as a member of a pod group of the given size, and names its role. It copies the
// labels that Kueue reads from those of the object's parent.
func JoinPodGroup(member *metav1.ObjectMeta, parentLabels map[string]string, group, role string, size int) {
	for _, key := range []string{queues.QueueLabel, PriorityClassLabel, MaxExecTimeLabel} {
		if value := parentLabels[key]; value != "" {
			metav1.SetMetaDataLabel(member, key, value)
		}
	}
	metav1.SetMetaDataLabel(member, PodGroupLabel, group)
	metav1.SetMetaDataAnnotation(member, RoleAnnotation, role)
	metav1.SetMetaDataAnnotation(member, PodGroupSize, strconv.Itoa(size))
}

// PodGroupOf returns the pod group that an object is a member of. Its Name is empty if there is none.
func PodGroupOf(meta *metav1.ObjectMeta) types.NamespacedName {
	name := cmp.Or(meta.Annotations[PodGroupLabel], meta.Labels[PodGroupLabel])
	return types.NamespacedName{Namespace: meta.Namespace, Name: name}
}

// checkPodGroup returns an error if an object's pod group has no valid size, or has fewer members than that.
func checkPodGroup(meta *metav1.ObjectMeta, members int) error {
	group := PodGroupOf(meta).Name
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
