package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
)

// admission changes a pod as the API server would on its way in.
type admission struct {
	limitRanges  map[string][]*corev1.LimitRange
	priorities   map[string]int32
	defaultClass string
}

func newAdmission() *admission {
	return &admission{
		limitRanges: map[string][]*corev1.LimitRange{},
		priorities: map[string]int32{
			scheduling.SystemClusterCritical: scheduling.SystemCriticalPriority,
			scheduling.SystemNodeCritical:    scheduling.SystemCriticalPriority + 1000,
		},
	}
}

func (a *admission) addLimitRange(limits *corev1.LimitRange) {
	coredefaults.SetObjectDefaults_LimitRange(limits)
	a.limitRanges[limits.Namespace] = append(a.limitRanges[limits.Namespace], limits)
}

func (a *admission) addPriorityClass(class *schedulingv1.PriorityClass) {
	a.priorities[class.Name] = class.Value
	if class.GlobalDefault && (a.defaultClass == "" || class.Value < a.priorities[a.defaultClass]) {
		a.defaultClass = class.Name
	}
}

// applyLimitRanges gives a pod its defaults. It fails for one that is outside a LimitRange's
// bounds, or asks for more than its limit, as a default limit can make it.
func (a *admission) applyLimitRanges(pod *corev1.Pod) error {
	// The API server first lets each request default to its limit.
	coredefaults.SetObjectDefaults_Pod(pod)
	ranges := a.limitRanges[pod.Namespace]
	if len(ranges) == 0 {
		return checkRequests(&pod.Spec)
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
	return checkRequests(&pod.Spec)
}

func checkRequests(pod *corev1.PodSpec) error {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(limit) > 0 {
				return fmt.Errorf("container %s requests %s %s, above its limit of %s", c.Name, &request, name, &limit)
			}
		}
	}
	return nil
}

func (a *admission) applyPriority(pod *corev1.Pod) error {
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

// defaultClaims gives the default storage class to claims that name none.
func defaultClaims(claims []*corev1.PersistentVolumeClaim, classes []*storagev1.StorageClass) {
	for _, class := range classes {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" {
			continue
		}
		for _, claim := range claims {
			_, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]
			if claim.Spec.StorageClassName == nil && !annotated {
				claim.Spec.StorageClassName = &class.Name
			}
		}
	}
}
