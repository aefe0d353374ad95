package kueue

import (
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// SyncsCompletions reports whether a Job that is admitted in part gets as many completions as it gets pods.
func SyncsCompletions(job *metav1.ObjectMeta) bool {
	syncs, _ := strconv.ParseBool(job.Annotations[SyncCompletionsAnnotation]) // CheckNewJob refuses a bad value
	return syncs
}

// CheckNewJob returns the annotation for which Kueue's webhook would refuse to create a Job of so many pods, and the
// cause. Both are empty if it would not.
func CheckNewJob(job *batchv1.Job, pods int) (annotation, cause string) {
	if text, isSet := job.Annotations[MinParallelismAnnotation]; isSet {
		if least, err := strconv.Atoi(text); err != nil || least < 1 || least >= pods {
			return MinParallelismAnnotation,
				fmt.Sprintf("want a number above 0 and below the Job's %d pods, got %q", pods, text)
		}
	}
	text, isSet := job.Annotations[SyncCompletionsAnnotation]
	switch syncs, err := strconv.ParseBool(text); {
	case isSet && err != nil:
		return SyncCompletionsAnnotation, fmt.Sprintf("want true or false, got %q", text)
	case syncs && ptr.Deref(job.Spec.CompletionMode, "") != batchv1.IndexedCompletion:
		return SyncCompletionsAnnotation, "needs completionMode: Indexed"
	case syncs && ptr.Deref(job.Spec.Parallelism, 1) != ptr.Deref(job.Spec.Completions, 1):
		return SyncCompletionsAnnotation, "needs completions that equal parallelism"
	}
	return "", ""
}
