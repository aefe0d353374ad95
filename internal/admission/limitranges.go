package admission

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/kubernetes/pkg/apis/core"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
)

// applyLimitRanges gives a pod the defaults of its namespace's LimitRanges, and fails if it is outside their bounds.
func (c *Chain) applyLimitRanges(pod *corev1.Pod) error {
	ranges := c.limitRanges[pod.Namespace]
	if len(ranges) == 0 {
		return nil
	}
	// The LimitRanger plugin works on Kubernetes' internal type.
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
			// The errors come in random order, and the same files must give the same answer.
			first := slices.MinFunc(all.Errors(), func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
			return fmt.Errorf("LimitRange %s: %w", limits.Name, first)
		}
	}
	return nil
}

// CheckRequests fails if a container requests more than its limit, which a LimitRange's default limit can cause.
func CheckRequests(pod *corev1.PodSpec) error {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			if request.Cmp(limit) > 0 {
				return fmt.Errorf("container %s requests %s %s, above its limit of %s", c.Name, &request, name, &limit)
			}
		}
	}
	return nil
}
