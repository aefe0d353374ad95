// Package podadmission changes a pod as the API server would on its way in.
package podadmission

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
)

// Admission holds the objects that it goes by.
type Admission struct {
	limitRanges    map[string][]*corev1.LimitRange
	priorities     map[string]int32
	defaultClass   string
	runtimeClasses map[string]*nodev1.RuntimeClass
}

// New knows only the built-in priority classes.
func New() *Admission {
	return &Admission{
		limitRanges:    map[string][]*corev1.LimitRange{},
		runtimeClasses: map[string]*nodev1.RuntimeClass{},
		priorities: map[string]int32{
			scheduling.SystemClusterCritical: scheduling.SystemCriticalPriority,
			scheduling.SystemNodeCritical:    scheduling.SystemCriticalPriority + 1000,
		},
	}
}

// Of goes by those of some objects that bear on admission.
func Of(objects []metav1.Object) *Admission {
	a := New()
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.LimitRange:
			a.AddLimitRange(object)
		case *schedulingv1.PriorityClass:
			a.AddPriorityClass(object)
		case *nodev1.RuntimeClass:
			a.AddRuntimeClass(object)
		}
	}
	return a
}

// AddLimitRange gives it its defaults too.
func (a *Admission) AddLimitRange(limits *corev1.LimitRange) {
	coredefaults.SetObjectDefaults_LimitRange(limits)
	a.limitRanges[limits.Namespace] = append(a.limitRanges[limits.Namespace], limits)
}

// AddPriorityClass may make it the default.
func (a *Admission) AddPriorityClass(class *schedulingv1.PriorityClass) {
	a.priorities[class.Name] = class.Value
	if class.GlobalDefault && (a.defaultClass == "" || class.Value < a.priorities[a.defaultClass]) {
		a.defaultClass = class.Name
	}
}

// ApplyLimitRanges gives a pod its defaults. It fails for one that is outside a LimitRange's
// bounds, or asks for more than its limit, as a default limit can make it.
func (a *Admission) ApplyLimitRanges(pod *corev1.Pod) error {
	// The API server first lets each request default to its limit.
	coredefaults.SetObjectDefaults_Pod(pod)
	ranges := a.limitRanges[pod.Namespace]
	if len(ranges) == 0 {
		return CheckRequests(&pod.Spec)
	}
	var internal core.Pod
	if err := coredefaults.Convert_v1_Pod_To_core_Pod(pod.DeepCopy(), &internal, nil); err != nil {
		return err
	}
	for _, limits := range ranges {
		if err := limitranger.PodMutateLimitFunc(limits, &internal); err != nil {
			return err
		}
	}
	if err := coredefaults.Convert_core_PodSpec_To_v1_PodSpec(&internal.Spec, &pod.Spec, nil); err != nil {
		return err
	}
	for _, limits := range ranges {
		invalid := limitranger.PodValidateLimitFunc(limits, &internal)
		if all, ok := errors.AsType[utilerrors.Aggregate](invalid); ok {
			// The errors come in random order, and the same files must give the same plan.
			first := slices.MinFunc(all.Errors(), func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
			return fmt.Errorf("LimitRange %s: %w", limits.Name, first)
		}
	}
	return CheckRequests(&pod.Spec)
}

// CheckRequests fails for a container that asks for more than its limit.
func CheckRequests(pod *corev1.PodSpec) error {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(limit) > 0 {
				return fmt.Errorf("container %s requests %s %s, above its limit of %s", c.Name, &request, name, &limit)
			}
		}
	}
	return nil
}

// ApplyPriority fails, and sets a priority of 0, if the class is not known.
func (a *Admission) ApplyPriority(pod *corev1.Pod) error {
	spec := &pod.Spec
	if spec.Priority != nil {
		return nil
	}
	if spec.PriorityClassName == "" {
		spec.PriorityClassName = a.defaultClass
	}
	priority, known := a.priorities[spec.PriorityClassName]
	spec.Priority = &priority
	if !known && spec.PriorityClassName != "" {
		return fmt.Errorf("the files have no PriorityClass %s, so its priority is taken as 0", spec.PriorityClassName)
	}
	return nil
}
