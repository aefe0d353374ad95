package workload

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAJobWhosePodHasJustEndedLacksNone(t *testing.T) {
	ended := &batchv1.UncountedTerminatedPods{Succeeded: []types.UID{"pod"}}
	for name, c := range map[string]struct {
		completions *int32
		status      batchv1.JobStatus
		want        int32
	}{
		"a new Job":                 {new(int32(2)), batchv1.JobStatus{}, 2},
		"a pod that is not counted": {new(int32(2)), batchv1.JobStatus{Active: 1, UncountedTerminatedPods: ended}, 0},
		"one with more to do":       {new(int32(3)), batchv1.JobStatus{Active: 1, UncountedTerminatedPods: ended}, 1},
		"a work queue that is done": {nil, batchv1.JobStatus{Succeeded: 1}, 0},
	} {
		job := &batchv1.Job{Spec: batchv1.JobSpec{Parallelism: new(int32(2)), Completions: c.completions}}
		job.Status = c.status
		testcheck.Equal(t, name, c.want, missingPods(job))
	}
}

func TestRefusalCause(t *testing.T) {
	const cause = "exceeded quota: team"
	for name, message := range map[string]string{
		"from ResourceQuota admission": `pods "web-1" is forbidden: ` + cause,
		"from a webhook":               `admission webhook "quotas" denied the request: ` + cause,
		"with both prefixes":           `pods "web-1" is forbidden: webhook "quotas" denied the request: ` + cause,
		"with no prefix":               cause,
	} {
		t.Run(name, func(t *testing.T) { testcheck.Equal(t, "cause", cause, RefusalCause(message)) })
	}
}
