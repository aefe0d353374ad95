package recorder

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func submitted(name string) JobChanged {
	return JobChanged{UID: types.UID(name), Kind: "Job", Namespace: "a", Name: name}
}

func member(gang, name string, phase corev1.PodPhase) PodChanged {
	p := pod(name, phase)
	p.Labels, p.Annotations = labels.Set{workload.GangLabel: gang}, labels.Set{workload.GangSizeAnnotation: "2"}
	p.Spec.NodeName = "n"
	return PodChanged{Pod: p}
}

func held(job string, reason quotaguard.Reason) Sample {
	return Sample{Rejected: []report.Waiting{{Namespace: "a", Job: types.UID(job), Reason: reason, Detail: "full"}}}
}

func TestAJobWaitsFromItsSubmissionUntilItsGangRuns(t *testing.T) {
	r := newRun(t)
	r.at(10, submitted("whole"), submitted("half"), held("whole", quotaguard.RejectedAtAdmission))
	r.at(100, held("whole", quotaguard.NodeOnItsWay), member("whole", "a", corev1.PodRunning))
	r.at(110, held("half", quotaguard.Queued), member("half", "c", corev1.PodRunning))
	r.at(135, member("whole", "b", corev1.PodRunning))
	testcheck.Equal(t, "a job runs", true, r.OpenJobs(Awaited{}, time.Time{}).AnyRuns)
	finished := submitted("whole")
	finished.Finished = true
	r.at(200, finished, submitted("whole"))

	result := r.reportAt(300)
	want := report.Jobs{
		Submitted: 2, Finished: 1, NeverStarted: 1, MeanWait: 125, MedianWait: 125, P95Wait: 125, MaxWait: 125,
	}
	testcheck.Equal(t, "jobs", want, result.Jobs)
	testcheck.Equal(t, "the tenant's", want, result.Tenants[0].Jobs)
	testcheck.Contains(t, "the summary", result.Summary(),
		"Job half in a never started: queued: full\n  Job whole in a waited 2m5s: rejected at admission: full",
		"Job a/half: 1 of its 2 pods run")
}

func TestPodsOnANodeThatHasGoneDoNotRun(t *testing.T) {
	r := newRun(t)
	r.at(0, NodeChanged{Node: node("g", "n")}, submitted("gang"))
	r.at(0, member("gang", "a", corev1.PodRunning), member("gang", "b", corev1.PodRunning))
	testcheck.Equal(t, "running pods", 2, r.Census().Running[""])
	r.at(5, NodeChanged{Node: node("g", "n"), Gone: true})
	testcheck.Equal(t, "running pods", 0, r.Census().Running[""])
	testcheck.Equal(t, "a job runs", false, r.OpenJobs(Awaited{}, time.Time{}).AnyRuns)
}

func TestAJobThatWasRefusedOnceWaitsFromItsFirstSubmission(t *testing.T) {
	r := newRun(t)
	refused := submitted("gang")
	refused.UID, refused.Refusal = "never stored", "too many Jobs"
	r.at(10, refused, refused)
	r.at(50, submitted("gang"), member("gang", "a", corev1.PodRunning), member("gang", "b", corev1.PodRunning))
	result := r.reportAt(60)
	testcheck.Equal(t, "jobs", report.JobsOf(1, 0, []float64{40}), result.Jobs)
	testcheck.Equal(t, "why", "rejected at admission: too many Jobs", result.LongestWaits[0].Why())
}
