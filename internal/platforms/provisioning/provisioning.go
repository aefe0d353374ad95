// Package provisioning reads the requests for room that are not pods: ProvisioningRequests and CapacityBuffers.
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

// The kinds.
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

// size is in a buffer's spec, and as its controller has worked it out, in its status.
type size struct {
	ProvisioningStrategy string     `json:"provisioningStrategy"`
	PodTemplateRef       *reference `json:"podTemplateRef"`
	Replicas             *int       `json:"replicas"`
}

type status struct {
	size
	Conditions []metav1.Condition `json:"conditions"`
}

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

// Demand is pods that exist only in cluster-autoscaler's memory.
type Demand struct {
	Object corev1.ObjectReference
	// Atomic is set if they get nodes all together or not at all.
	Atomic bool
	// Booked is set once they have been given room, which is then held for a while.
	Booked  bool
	PodSets []PodSet
}

// Pods counts those of all its sets.
func (d Demand) Pods() (count int) {
	for _, set := range d.PodSets {
		count += set.Count
	}
	return count
}

// PodSet is pods that are alike.
type PodSet struct {
	Pod   *corev1.Pod
	Count int
}

// Demands lists what cluster-autoscaler acts on with these options: what is booked first, and then by age.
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
	for i := 0; options.ProvisioningRequests && i < len(o.Requests); i++ {
		add(o.Requests[i].demand(templates))
	}
	for i := 0; options.CapacityBuffers && i < len(o.Buffers); i++ {
		add(o.Buffers[i].demand(templates))
	}
	slices.SortFunc(demands, func(a, b Demand) int {
		if a.Booked != b.Booked {
			return map[bool]int{true: -1, false: 1}[a.Booked]
		}
		return cmp.Or(a.PodSets[0].Pod.CreationTimestamp.Compare(b.PodSets[0].Pod.CreationTimestamp.Time),
			cmp.Compare(a.Object.Name, b.Object.Name), cmp.Compare(a.Object.Namespace, b.Object.Namespace),
			cmp.Compare(a.Object.Kind, b.Object.Kind))
	})
	return demands, problems
}

type templates map[types.NamespacedName]*corev1.PodTemplate

func (t templates) podOf(owner *platforms.Object, name, field string) (*corev1.Pod, error) {
	template := t[types.NamespacedName{Namespace: owner.Namespace, Name: name}]
	if template == nil {
		return nil, owner.Errorf("%s.podTemplateRef.name: PodTemplate %q does not exist", field, name)
	}
	copied := template.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: copied.ObjectMeta, Spec: copied.Spec}
	pod.Namespace, pod.Name, pod.UID = owner.Namespace, owner.Name, owner.UID
	pod.CreationTimestamp, pod.Spec.NodeName = owner.CreationTimestamp, ""
	coredefaults.SetDefaults_Pod(pod)
	return pod, nil
}

func (r *Request) demand(templates templates) (Demand, error) {
	conditions, class := statusOf(&r.Object).Conditions, r.Spec.ProvisioningClassName
	is := func(condition string) bool { return meta.IsStatusConditionTrue(conditions, condition) }
	d := Demand{Object: r.Reference(), Atomic: true, Booked: is("Provisioned")}
	// A request that only checks for room adds no node, but books the room that it finds.
	counts := class == atomicClass || (class == checkClass && d.Booked)
	if meant := typo.Nearest(class, []string{atomicClass, checkClass}); meant != "" && meant != class {
		return Demand{}, r.Errorf("spec.provisioningClassName: %q is no demand; did you mean %s?", class, meant)
	}
	if r.Err != nil || !counts || is("Failed") || is("BookingExpired") {
		return Demand{}, r.Err
	}
	if len(r.Spec.PodSets) > 32 {
		return Demand{}, r.Errorf("spec.podSets: %d sets, and the limit is 32", len(r.Spec.PodSets))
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

func (b *Buffer) demand(templates templates) (Demand, error) {
	s, field := statusOf(&b.Object), "status"
	strategy := cmp.Or(s.ProvisioningStrategy, b.Spec.ProvisioningStrategy, activeStrategy)
	if b.Err != nil || strategy != activeStrategy || meta.IsStatusConditionFalse(s.Conditions, "ReadyForProvisioning") {
		return Demand{}, b.Err
	}
	isSized := s.PodTemplateRef != nil && s.Replicas != nil
	if !isSized {
		s.size, field = b.Spec.size, "spec"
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
