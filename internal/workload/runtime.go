package workload

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// RunTimeAnnotation sets how long one pod runs, over the scenario's runTime.
	RunTimeAnnotation = "quotamark/run-time"
	// Forever is its value for a pod that never ends.
	Forever = "forever"
	// GangLabel holds the UID of a pod's gang.
	GangLabel = "quotamark/gang"
	// GangSizeAnnotation holds how many pods its gang has.
	GangSizeAnnotation = "quotamark/gang-size"
	// SafeToEvictAnnotation says whether scale-down may move a pod.
	SafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// ReplayedLabel marks a job that comes from a trace.
	ReplayedLabel = "quotamark/replayed"
)

// JobOf is the UID of the job that a pod would belong to: its gang, its controller or itself.
func JobOf(pod *corev1.Pod) types.UID {
	if gang := pod.Labels[GangLabel]; gang != "" {
		return types.UID(gang)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return pod.UID
}

// GangSize is how many pods of its job must run before a pod's run time starts.
func GangSize(pod *corev1.Pod) int {
	size, _ := strconv.Atoi(pod.Annotations[GangSizeAnnotation]) // a pod of no gang has none
	return max(size, 1)
}

// RunTime says whether a pod ends, and after how long. standard is the scenario's runTime,
// which may be nil. The error is about an annotation that is ignored.
func RunTime(pod *corev1.Pod, standard *metav1.Duration) (_ time.Duration, ends bool, err error) {
	if text, annotated := pod.Annotations[RunTimeAnnotation]; annotated {
		runTime, parseErr := time.ParseDuration(text)
		switch {
		case text == Forever:
			return 0, false, nil
		case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
			return 0, false, fmt.Errorf("a pod in %s has the annotation %s, but restartPolicy Always, "+
				"so it does not end", pod.Namespace, RunTimeAnnotation)
		case parseErr == nil && runTime >= 0:
			return runTime, true, nil
		}
		err = fmt.Errorf("a pod in %s has %s: %q, which is ignored; write a duration such as 90s",
			pod.Namespace, RunTimeAnnotation, text)
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if standard == nil || owner == nil || !strings.HasSuffix(owner.Kind, "Job") {
		return 0, false, err
	}
	return standard.Duration, true, err
}
