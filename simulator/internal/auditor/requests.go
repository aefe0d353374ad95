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

// mostReplicas stands for a buffer whose size is not known.
const mostReplicas = 16_384

// request is a ProvisioningRequest or a CapacityBuffer that wants room.
type request struct {
	namespace string
	sets      []podSet
	// allOrNone is set for a ProvisioningRequest that has not been given its room yet.
	allOrNone bool
}

type podSet struct {
	PodTemplateRef struct{ Name string }
	Count          int
	Replicas       *int
}

func (a *Auditor) onRequest(c change[*unstructured.Unstructured]) {
	type fields struct {
		podSet
		PodSets    []podSet
		Conditions []metav1.Condition
	}
	// What cannot be read wants nothing.
	spec, _ := fieldOf[fields](c.object, "spec")
	status, _ := fieldOf[fields](c.object, "status")
	is := func(condition string) bool { return meta.IsStatusConditionTrue(status.Conditions, condition) }
	r := request{namespace: c.object.GetNamespace(), sets: spec.PodSets, allOrNone: !is("Provisioned")}
	if c.object.GetKind() == "CapacityBuffer" {
		set := cmp.Or(status.podSet, spec.podSet)
		set.Count = min(ptr.Deref(set.Replicas, mostReplicas), mostReplicas)
		r.sets, r.allOrNone = []podSet{set}, false
	}
	isOver := c.gone || is("Failed") || is("BookingExpired")
	a.requests.record(string(c.object.GetUID()), unlessGone(isOver, r), a.untilNow(c.since))
}

func (a *Auditor) onPodTemplate(c change[*corev1.PodTemplate]) {
	a.podTemplates.record(klog.KObj(c.object).String(), unlessGone(c.gone, c.object.Template), a.untilNow(c.since))
}

// imaginePods lists the most pods that each request may have stood for.
func (e *evidence) imaginePods() (imagined []*pod) {
	for key := range e.requests {
		var most []*pod
		for _, r := range e.requests.during(key, e.podTime) {
			if pods := e.podsOf(r); len(pods) > len(most) {
				most = pods
			}
		}
		imagined = append(imagined, most...)
	}
	return imagined
}

func (e *evidence) podsOf(r *request) (pods []*pod) {
	for _, set := range ptr.Deref(r, request{}).sets {
		for _, template := range e.podTemplates.during(r.namespace+"/"+set.PodTemplateRef.Name, e.podTime) {
			if template == nil {
				continue
			}
			object := podOf(template)
			object.Namespace = r.namespace
			for range min(set.Count, mostReplicas) {
				pods = append(pods, &pod{Pod: object, requests: requestsOf(object)})
			}
		}
	}
	isOver := func(l *limit) bool { return l.sure.Has(r.namespace) && e.mostAdmitted(l, pods) < len(pods) }
	if len(pods) > 0 && r.allOrNone && slices.ContainsFunc(e.limits, isOver) {
		return nil
	}
	return pods
}
