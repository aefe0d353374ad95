// Package provisioning reads the requests for capacity that are not pods, ProvisioningRequests and CapacityBuffers, and
// returns the pods that cluster-autoscaler injects for them.
package provisioning

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/display/typo"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/resources"
)

const group = "autoscaling.x-k8s.io"

// The kinds of object that ask for capacity.
var (
	RequestKind = platforms.Kind{
		Group: group, Name: "ProvisioningRequest", Plural: "provisioningrequests",
		Versions: []string{"v1", "v1beta1"}, Namespaced: true,
	}
	BufferKind = platforms.Kind{
		Group: group, Name: "CapacityBuffer", Plural: "capacitybuffers",
		Versions: []string{"v1beta1", "v1alpha1"}, Namespaced: true,
	}
)

const (
	atomicClass    = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
	checkClass     = "check-capacity.autoscaling.x-k8s.io"
	activeStrategy = "buffer.x-k8s.io/active-capacity"
	// maxCount is the most pods in one of a request's sets. It bounds a buffer too.
	maxCount = 16_384
	// maxPodSets is the most pod sets in a request.
	maxPodSets = 32
)

type reference struct {
	Name string `json:"name"`
}

// Request is a ProvisioningRequest.
type Request struct {
	platforms.Object
	Spec struct {
		ProvisioningClassName string `json:"provisioningClassName"`
		PodSets               []struct {
			PodTemplateRef reference `json:"podTemplateRef"`
			Count          int       `json:"count"`
		} `json:"podSets"`
		Parameters json.RawMessage `json:"parameters"`
	} `json:"spec"`
}

// Buffer is a CapacityBuffer.
type Buffer struct {
	platforms.Object
	Spec struct {
		size
		ScalableRef *json.RawMessage   `json:"scalableRef"`
		Percentage  *int               `json:"percentage"`
		Limits      resources.TextList `json:"limits"`
	} `json:"spec"`
}

// size holds the fields that a buffer has both in its spec and, as its controller has resolved them, in its status.
type size struct {
	ProvisioningStrategy string     `json:"provisioningStrategy"`
	PodTemplateRef       *reference `json:"podTemplateRef"`
	Replicas             *int       `json:"replicas"`
}

// status holds the fields that are read from the status of a request or a buffer.
type status struct {
	size
	Conditions []metav1.Condition `json:"conditions"`
}

// statusOf decodes an object's status, as far as it can.
func statusOf(object *platforms.Object) (s status) {
	_ = json.Unmarshal(object.Status, &s) // one that is absent or malformed says nothing
	return s
}

// Objects is a cluster's requests and buffers, with the templates that they may name.
type Objects struct {
	Requests  []*Request
	Buffers   []*Buffer
	Templates []*corev1.PodTemplate
}

// Demand is the injected pods of one request or buffer. They exist only in cluster-autoscaler's memory.
type Demand struct {
	Object corev1.ObjectReference
	// Atomic is set if they get nodes all together or not at all.
	Atomic bool
	// Provisioned is set once a request has the condition Provisioned. Its capacity is then held until the booking
	// expires.
	Provisioned bool
	PodSets     []PodSet
}

// Pods returns the number of pods in all sets.
func (d Demand) Pods() (count int) {
	for _, set := range d.PodSets {
		count += set.Count
	}
	return count
}

// PodSet is Count copies of a pod.
type PodSet struct {
	Pod   *corev1.Pod
	Count int
}

// Demands lists the demands that cluster-autoscaler acts on with these options: the provisioned ones first, and then
// the oldest. problems has an error for each object that is not valid.
func (o *Objects) Demands(options *caoptions.Options) (demands []Demand, problems []error) {
	templates := templates{}
	for _, t := range o.Templates {
		templates[types.NamespacedName{Namespace: t.Namespace, Name: t.Name}] = t
	}
	add := func(d Demand, err error) {
		if err != nil {
			problems = append(problems, err)
		} else if len(d.PodSets) > 0 {
			demands = append(demands, d)
		}
	}
	if options.ProvisioningRequests {
		for _, request := range o.Requests {
			add(request.demand(templates))
		}
	}
	if options.CapacityBuffers {
		for _, buffer := range o.Buffers {
			add(buffer.demand(templates))
		}
	}
	slices.SortFunc(demands, func(a, b Demand) int {
		switch {
		case a.Provisioned && !b.Provisioned:
			return -1
		case b.Provisioned && !a.Provisioned:
			return 1
		}
		return cmp.Or(a.PodSets[0].Pod.CreationTimestamp.Compare(b.PodSets[0].Pod.CreationTimestamp.Time),
			cmp.Compare(a.Object.Name, b.Object.Name), cmp.Compare(a.Object.Namespace, b.Object.Namespace),
			cmp.Compare(a.Object.Kind, b.Object.Kind))
	})
	return demands, problems
}

// templates holds PodTemplates by namespace and name.
type templates map[types.NamespacedName]*corev1.PodTemplate

// podOf builds a defaulted pod from the named template, with the identity and the age of the request or buffer that
// owns it. field is the parent of the podTemplateRef, for the error if the template does not exist.
func (t templates) podOf(owner *platforms.Object, name, field string) (*corev1.Pod, error) {
	template := t[types.NamespacedName{Namespace: owner.Namespace, Name: name}]
	if template == nil {
		return nil, owner.Errorf("%s.podTemplateRef.name: PodTemplate %q does not exist", field, name)
	}
	copied := template.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: copied.ObjectMeta, Spec: copied.Spec}
	pod.Namespace = owner.Namespace
	pod.Name = owner.Name
	pod.UID = owner.UID
	pod.CreationTimestamp = owner.CreationTimestamp
	pod.Spec.NodeName = ""
	coredefaults.SetDefaults_Pod(pod)
	return pod, nil
}

// demand returns a request's pods. It has none if the request has failed or expired, is of another provisioning class,
// or is a check for capacity that is not yet provisioned. A class that looks like a misspelling is an error.
func (r *Request) demand(templates templates) (Demand, error) {
	conditions := statusOf(&r.Object).Conditions
	class := r.Spec.ProvisioningClassName
	is := func(condition string) bool { return meta.IsStatusConditionTrue(conditions, condition) }
	d := Demand{Object: r.Reference(), Atomic: true, Provisioned: is("Provisioned")}
	// A check-capacity request adds no node, but once it is provisioned it holds the capacity that was found.
	counts := class == atomicClass || (class == checkClass && d.Provisioned)
	if meant := typo.Nearest(class, []string{atomicClass, checkClass}); meant != "" && meant != class {
		return Demand{}, r.Errorf("spec.provisioningClassName: %q is no demand; did you mean %s?", class, meant)
	}
	if r.Err != nil || !counts || is("Failed") || is("BookingExpired") {
		return Demand{}, r.Err
	}
	if len(r.Spec.PodSets) > maxPodSets {
		return Demand{}, r.Errorf("spec.podSets: %d sets, and the limit is %d", len(r.Spec.PodSets), maxPodSets)
	}
	for i, set := range r.Spec.PodSets {
		field := fmt.Sprintf("spec.podSets[%d]", i)
		if set.Count < 1 || set.Count > maxCount {
			return Demand{}, r.Errorf("%s.count: %d is not between 1 and %d", field, set.Count, maxCount)
		}
		pod, err := templates.podOf(&r.Object, set.PodTemplateRef.Name, field)
		if err != nil {
			return Demand{}, err
		}
		d.PodSets = append(d.PodSets, PodSet{pod, set.Count})
	}
	return d, nil
}

// demand returns a buffer's pods, as its status gives them, or else as its spec does. It has none if the buffer has a
// strategy other than active capacity, or is marked as not ready for provisioning.
func (b *Buffer) demand(templates templates) (Demand, error) {
	s := statusOf(&b.Object)
	field := "status"
	strategy := cmp.Or(s.ProvisioningStrategy, b.Spec.ProvisioningStrategy, activeStrategy)
	if b.Err != nil || strategy != activeStrategy || meta.IsStatusConditionFalse(s.Conditions, "ReadyForProvisioning") {
		return Demand{}, b.Err
	}
	isSized := s.PodTemplateRef != nil && s.Replicas != nil
	if !isSized {
		s.size = b.Spec.size
		field = "spec"
	}
	if s.PodTemplateRef == nil {
		return Demand{}, b.Errorf("spec.podTemplateRef: without it, the buffer counts only once it has a status")
	}
	pod, err := templates.podOf(&b.Object, s.PodTemplateRef.Name, field)
	count := ptr.Deref(s.Replicas, math.MaxInt)
	if err == nil && !isSized {
		count, err = b.withinLimits(pod, count)
	}
	if err == nil && (count < 0 || count > maxCount) {
		err = b.Errorf("%s.replicas: give a number between 0 and %d", field, maxCount)
	}
	return Demand{Object: b.Reference(), PodSets: []PodSet{{pod, count}}}, err
}

// withinLimits lowers count to the number of such pods whose requests fit in the buffer's spec.limits.
func (b *Buffer) withinLimits(pod *corev1.Pod, count int) (int, error) {
	limits, err := b.Spec.Limits.Parse("spec.limits")
	if err != nil {
		return 0, b.Errorf("%w", err)
	}
	for name, request := range resources.From(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})) {
		if limit, limited := limits[name]; limited {
			count = min(count, int(resources.RoundDown(name, limit)/request))
		}
	}
	return count, nil
}
