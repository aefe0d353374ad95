package trace

import (
	"fmt"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const dump = `apiVersion: v1
kind: List
items:
- apiVersion: batch/v1
  kind: Job
  metadata: {name: done, namespace: a, creationTimestamp: "2026-06-01T09:00:00Z"}
  spec:
    parallelism: 4
    completions: 2
    template:
      spec:
        nodeSelector: {accelerator: a100}
        containers: [{name: c, resources: {requests: {cpu: 500m}, limits: {memory: 1Gi, nvidia.com/gpu: 4}}}]
        initContainers: [{name: i, resources: {limits: {example.com/fpga: 1}}}]
  status: {startTime: "2026-06-01T09:10:00Z", completionTime: "2026-06-01T11:10:00Z", fieldOfTomorrow: 1}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: failed, namespace: b, creationTimestamp: "2026-06-01T09:01:00Z"}
  status:
    startTime: "2026-06-01T09:01:00Z"
    conditions: [{type: Failed, status: "True", lastTransitionTime: "2026-06-01T09:02:00Z"}]
- apiVersion: batch/v1
  kind: Job
  metadata: {name: running, namespace: b, creationTimestamp: "2026-06-01T10:00:00Z"}
  status: {startTime: "2026-06-01T10:10:00Z"}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: held, namespace: b, creationTimestamp: "2026-06-01T10:00:00Z"}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: nightly, namespace: b}
`

func TestADumpOfJobs(t *testing.T) {
	forms := testfiles.Forms(t, dump)
	forms["clean"] = dump
	for form, text := range forms {
		t.Run(form, func(t *testing.T) {
			got := read(t, text, Options{GPULabel: "accelerator"})
			testcheck.Equal(t, "jobs", []Job{
				{"a", "done", 0, 2 * time.Hour, 2, 500, 1 << 30, 8, "a100", 0, "nvidia.com/gpu", nil},
				{Namespace: "b", Name: "failed", Submit: time.Minute, Duration: time.Minute, Pods: 1},
				{Namespace: "b", Name: "running", Submit: time.Hour, Duration: time.Hour, Pods: 1},
			}, got.Jobs)
			testcheck.Contains(t, "notes", fmt.Sprint(got.Notes), "held", "nightly")
			testcheck.Equal(t, "unplayed", []string{"job's request for another resource"}, unplayedIn(got))
		})
	}
}

func TestAManifestIsNoTrace(t *testing.T) {
	_, err := Read(testfiles.One(t, "job.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {name: j}}"), Options{})
	testfiles.WantError(t, err, "job.yaml:1: metadata.creationTimestamp", "manifests go into an apply step")
}
