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
	// RunTimeAnnotation sets how long a simulated pod runs, and overrides the scenario's runTime.
	RunTimeAnnotation = "quotamark/run-time"
	// Forever is the value of RunTimeAnnotation for a pod that never ends.
	Forever = "forever"
	// GangLabel holds the UID of the gang that a pod belongs to. A gang is a job whose run time starts only once all
	// its pods are running.
	GangLabel = "quotamark/gang"
	// GangSizeAnnotation holds the number of pods in a pod's gang.
	GangSizeAnnotation = "quotamark/gang-size"
	// SafeToEvictAnnotation tells cluster-autoscaler whether it may evict a pod to scale down.
	SafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// OnCompletion is the value of SafeToEvictAnnotation for a pod whose node may go once the pod has ended.
	OnCompletion = "on-completion"
	// CheckpointAnnotation holds the interval at which a job of a trace saves its work.
	CheckpointAnnotation = "quotamark/checkpoint"
	// GangScheduledAnnotation marks the pods of a job that takes its quota and its nodes all at once. Its value orders
	// the jobs of a trace that are submitted within one second.
	GangScheduledAnnotation = "quotamark/gang-scheduled"
	// ReplayedLabel marks a job that comes from a trace.
	ReplayedLabel = "quotamark/replayed"
)

// JobOf returns the UID that groups a pod with the other pods of its job: that of its gang, or else of its controller,
// or else its own.
func JobOf(pod *corev1.Pod) types.UID {
	if gang := pod.Labels[GangLabel]; gang != "" {
		return types.UID(gang)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return pod.UID
}

// GangSize returns how many pods of a pod's job must be running before its run time starts. It is 1 outside a gang.
func GangSize(pod *corev1.Pod) int {
	size, _ := strconv.Atoi(pod.Annotations[GangSizeAnnotation]) // 0 if the annotation is missing
	return max(size, 1)
}

// SavedWork returns how much of a pod's run survives an eviction: all up to its last checkpoint, if it has any.
func SavedWork(pod *corev1.Pod, ran time.Duration) time.Duration {
	interval, _ := time.ParseDuration(pod.Annotations[CheckpointAnnotation]) // 0 if the annotation is missing
	if interval <= 0 {
		return 0
	}
	return ran.Truncate(interval)
}

// RunTime returns how long a pod runs, and whether it ends at all. The pod's RunTimeAnnotation decides if it has one.
// Otherwise a pod whose controller's kind ends in "Job" runs for defaultRunTime, which is the scenario's runTime and
// may be nil. Any other pod never ends.
//
// An error means that the annotation was ignored. It is only a warning, and the other results are still valid.
func RunTime(pod *corev1.Pod, defaultRunTime *metav1.Duration) (_ time.Duration, ends bool, err error) {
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
	if defaultRunTime == nil || owner == nil || !strings.HasSuffix(owner.Kind, "Job") {
		return 0, false, err
	}
	return defaultRunTime.Duration, true, err
}
