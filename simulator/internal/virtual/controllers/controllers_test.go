package controllers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/kueuemanager"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

// fixture has the controllers, with quota admission and Kueue, and no scheduler: a test binds the pods itself.
type fixture struct {
	*statetest.Cluster
	t       *testing.T
	manager *Manager
	queues  *kueuemanager.Manager
}

func newFixture(t *testing.T, policy string) fixture {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	quotas := quota.NewTracker(c.State, true)
	queues := kueuemanager.NewManager(kueuemanager.Config{State: c.State, Timeline: c.Timeline, Enabled: true})
	m := NewManager(Config{
		State: c.State, Timeline: c.Timeline, Quotas: quotas, Queues: queues, Record: c.Record,
		RunTime: &metav1.Duration{Duration: time.Minute}, MaxPods: 100,
	})
	c.Apply(policy)
	c.AddNode("g")
	return fixture{c, t, m, queues}
}

func (f fixture) settle() {
	for f.queues.HasWork() || f.manager.HasWork() {
		f.queues.Admit()
		f.manager.CreatePods()
	}
}

// apply applies a workload named w in namespace a. TEMPLATE in its spec stands for a pod template with one GPU.
func (f fixture) apply(apiVersion, kind, spec string) {
	const template = "template: {spec: {restartPolicy: Never, " +
		"containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]}}"
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: w, namespace: a}, spec: {%s}}",
		apiVersion, kind, strings.ReplaceAll(spec, "TEMPLATE", template))
	o := statetest.Objects(f.t, text)[0]
	parsed, err := offline.DecodeWorkload(o)
	testcheck.NoError(f.t, err)
	f.manager.Apply(o, parsed)
	f.settle()
}

// bind binds the oldest pending pods, up to count of them.
func (f fixture) bind(count int) {
	pending := f.Pending.All()
	for _, p := range pending[:min(count, len(pending))] {
		f.Bind(p, f.RegisteredNodes()[0])
	}
}

func (f fixture) lastJob() recorder.JobChanged {
	jobs := statetest.Recorded[recorder.JobChanged](f.Cluster)
	return jobs[len(jobs)-1]
}

func TestHowManyPodsAWorkloadCreates(t *testing.T) {
	defaultQueue := testjobs.Flavor + strings.Replace(testjobs.Queue("a", 2, ""), "name: main", "name: default", 1)
	for name, test := range map[string]struct {
		policy, apiVersion, kind, spec string
		want                           int
	}{
		"a Deployment's replicas":        {"", "apps/v1", "Deployment", "replicas: 3, TEMPLATE", 3},
		"as many as its quota allows":    {testjobs.Quota("a", 2), "apps/v1", "Deployment", "replicas: 3, TEMPLATE", 2},
		"as many as its queue admits":    {defaultQueue, "apps/v1", "Deployment", "replicas: 3, TEMPLATE", 2},
		"a Job's parallelism":            {"", "batch/v1", "Job", "parallelism: 2, completions: 5, TEMPLATE", 2},
		"at most its completions":        {"", "batch/v1", "Job", "parallelism: 5, completions: 2, TEMPLATE", 2},
		"none while it is suspended":     {"", "batch/v1", "Job", "suspend: true, TEMPLATE", 0},
		"none if its queue is too small": {defaultQueue, "batch/v1", "Job", "parallelism: 3, TEMPLATE", 0},
		"a DaemonSet's one on each node": {"", "apps/v1", "DaemonSet", "TEMPLATE", 1},
		"none before a CronJob's time": {
			"", "batch/v1", "CronJob", "schedule: '5 * * * *', jobTemplate: {spec: {TEMPLATE}}", 0,
		},
	} {
		f := newFixture(t, test.policy)
		f.apply(test.apiVersion, test.kind, test.spec)
		testcheck.Equal(t, name, test.want, f.PodCount())
	}
}

func TestADeploymentReplacesEvictedPodsAndDropsPendingOnesFirst(t *testing.T) {
	f := newFixture(t, "")
	f.apply("apps/v1", "Deployment", "replicas: 3, TEMPLATE")
	f.bind(3)
	f.DeletePod(f.Pods()[0], state.Drained)
	f.settle()
	testcheck.Equal(t, "pods and pending pods", [2]int{3, 1}, [2]int{f.PodCount(), len(f.Pending.All())})
	f.apply("apps/v1", "Deployment", "replicas: 2, TEMPLATE")
	testcheck.Equal(t, "the same after scaling in", [2]int{2, 0}, [2]int{f.PodCount(), len(f.Pending.All())})
	f.manager.DeleteNamespace("a")
	testcheck.Equal(t, "pods without their namespace", 0, f.PodCount())
}

func TestAGangsRunTimeStartsWithItsLastPod(t *testing.T) {
	f := newFixture(t, "")
	f.apply("kubeflow.org/v1", "PyTorchJob", "pytorchReplicaSpecs: {Worker: {replicas: 2, TEMPLATE}}")
	f.bind(1)
	f.Sleep(time.Hour, f.settle)
	f.bind(1)
	f.Sleep(time.Minute-time.Second, f.settle)
	testcheck.Equal(t, "finished before its run time", false, f.lastJob().Finished)
	f.Sleep(time.Second, f.settle)
	testcheck.Equal(t, "finished after it", true, f.lastJob().Finished)
}

func TestAJobFailsAtItsDeadline(t *testing.T) {
	f := newFixture(t, "")
	f.apply("batch/v1", "Job", "activeDeadlineSeconds: 30, TEMPLATE")
	f.Sleep(30*time.Second, f.settle)
	testcheck.Equal(t, "failed", true, f.lastJob().Failed)
	testcheck.Equal(t, "pods", 0, f.PodCount())
}

func TestACronJobFollowsItsConcurrencyPolicy(t *testing.T) {
	for policy, want := range map[string]int{"Allow": 3, "Forbid": 1, "Replace": 1} {
		f := newFixture(t, "")
		f.apply("batch/v1", "CronJob",
			"schedule: '* * * * *', concurrencyPolicy: "+policy+", jobTemplate: {spec: {TEMPLATE}}")
		f.Sleep(3*time.Minute, f.settle)
		testcheck.Equal(t, policy, want, f.PodCount())
	}
}

func TestRefusedPodsAreReportedUntilTheirQuotaIsRaised(t *testing.T) {
	f := newFixture(t, testjobs.Quota("a", 1))
	f.apply("apps/v1", "Deployment", "replicas: 3, TEMPLATE")
	rows := slices.Concat(slices.Collect(maps.Values(f.manager.TakeWaits()))...)
	testcheck.Equal(t, "the row", "Deployment w 2 rejected at admission",
		fmt.Sprint(rows[0].Pod, " ", rows[0].Count, " ", rows[0].Reason))
	f.Apply(testjobs.Quota("a", 3))
	f.settle()
	testcheck.Equal(t, "pods", 3, f.PodCount())
	testcheck.Equal(t, "rows", nil, slices.Concat(slices.Collect(maps.Values(f.manager.TakeWaits()))...))
}
