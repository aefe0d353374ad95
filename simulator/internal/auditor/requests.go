package auditor

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/platforms"
)

var requestKinds = []platforms.Kind{
	{Group: "autoscaling.x-k8s.io", Plural: "provisioningrequests", Versions: []string{"v1", "v1beta1"}},
	{Group: "autoscaling.x-k8s.io", Plural: "capacitybuffers", Versions: []string{"v1beta1", "v1alpha1"}},
}

// maxReplicas bounds the pods of one pod set, and is assumed for a buffer whose size is not known.
const maxReplicas = 16_384

// request is a ProvisioningRequest or a CapacityBuffer, for which the autoscaler injects pods.
type request struct {
	namespace string
	sets      []podSet
	// allOrNone is set for a ProvisioningRequest that is not provisioned yet. It counts only if all its pods are
	// within quota.
	allOrNone bool
}

// podSet is a number of pods of one template. A ProvisioningRequest gives it in Count, and a buffer in Replicas.
type podSet struct {
	PodTemplateRef struct{ Name string }
	Count          int
	Replicas       *int
}

// onRequest records a ProvisioningRequest or a CapacityBuffer. One that has failed or expired counts as absent.
func (a *Auditor) onRequest(c change[*unstructured.Unstructured]) {
	type fields struct {
		podSet
		PodSets    []podSet
		Conditions []metav1.Condition
	}
	// A field that cannot be parsed is left empty.
	spec, _ := fieldOf[fields](c.object, "spec")
	status, _ := fieldOf[fields](c.object, "status")
	is := func(condition string) bool { return meta.IsStatusConditionTrue(status.Conditions, condition) }
	r := request{namespace: c.object.GetNamespace(), sets: spec.PodSets, allOrNone: !is("Provisioned")}
	if c.object.GetKind() == "CapacityBuffer" {
		set := cmp.Or(status.podSet, spec.podSet)
		set.Count = min(ptr.Deref(set.Replicas, maxReplicas), maxReplicas)
		r.sets = []podSet{set}
		r.allOrNone = false
	}
	isOver := c.gone || is("Failed") || is("BookingExpired")
	a.requests.record(string(c.object.GetUID()), unlessGone(isOver, r), a.noteChange(c.since))
}

func (a *Auditor) onPodTemplate(c change[*corev1.PodTemplate]) {
	a.podTemplates.record(klog.KObj(c.object).String(), unlessGone(c.gone, c.object.Template), a.noteChange(c.since))
}

// injectedPods lists the pods that the autoscaler may have injected. For each request it takes the version with the
// most pods.
func (e *evidence) injectedPods() (injected []*pod) {
	for key := range e.requests {
		var longest []*pod
		for _, r := range e.requests.during(key, e.podTime) {
			if pods := e.podsOf(r); len(pods) > len(longest) {
				longest = pods
			}
		}
		injected = append(injected, longest...)
	}
	return injected
}

// podsOf returns the pods that a request stands for. It returns none if r is nil, or if it is all-or-none and surely
// over quota.
func (e *evidence) podsOf(r *request) (pods []*pod) {
	for _, set := range ptr.Deref(r, request{}).sets {
		for _, template := range e.podTemplates.during(r.namespace+"/"+set.PodTemplateRef.Name, e.podTime) {
			if template == nil {
				continue
			}
			object := podOf(template)
			object.Namespace = r.namespace
			shape := shapeOf(object)
			for range min(set.Count, maxReplicas) {
				pods = append(pods, &pod{Pod: object, podShape: shape})
			}
		}
	}
	isOver := func(l *limit) bool { return l.alwaysCovered.Has(r.namespace) && e.maxAdmitted(l, pods) < len(pods) }
	if len(pods) > 0 && r.allOrNone && slices.ContainsFunc(e.limits, isOver) {
		return nil
	}
	return pods
}
