package podruntime

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/workload"
)

func TestAGangsRunTimeStartsWhenAllItsPodsRun(t *testing.T) {
	for size, want := range map[string][]int{
		// A pod of no gang keeps its own time.
		"":  {0, 0, 0, 0, 0, 0, 0},
		"2": {-1, 1, 1, -1, 4, 5, 5},
	} {
		var got []int
		var clock timer
		// Each word is a pod: in lower case it runs, and in upper case it has succeeded.
		for second, state := range []string{"a", "a b", "a b", "a", "a c", "a d", "a D"} {
			var members []*corev1.Pod
			for name := range strings.FieldsSeq(state) {
				pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
				pod.UID = types.UID(strings.ToLower(name))
				pod.Annotations = map[string]string{workload.GangSizeAnnotation: size}
				if name != string(pod.UID) {
					pod.Status.Phase = corev1.PodSucceeded
				}
				members = append(members, pod)
			}
			clock.observe(members, time.Unix(int64(second), 0))
			got = append(got, -1)
			if start, hasStarted := clock.startOf(members[0]); hasStarted {
				got[second] = int(start.Unix())
			}
		}
		testcheck.Equal(t, "the start of pod a, in a gang of "+size, want, got)
	}
}
