package simulator

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

// queuedJob returns a Job in namespace a, whose pods each take a whole node for an hour.
func queuedJob(pods int) string {
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: a, labels: {kueue.x-k8s.io/queue-name: main}},
  spec: {parallelism: %d, completions: %[1]d, template: {metadata: {annotations: {quotamark/run-time: 1h}},
    spec: {restartPolicy: Never, containers: [{name: c, image: c, resources: {limits: {nvidia.com/gpu: 8}}}]}}}}
`, pods)
}

func TestAJobThatNeverRunsAgainMissesAGoalForWaits(t *testing.T) {
	const service = `{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: high}, value: 9}
---
{apiVersion: v1, kind: Pod, metadata: {name: service, namespace: a,
  labels: {kueue.x-k8s.io/queue-name: main, kueue.x-k8s.io/priority-class: high}},
  spec: {containers: [{name: c, image: c, resources: {limits: {nvidia.com/gpu: 8}}}]}}`
	preempting := testjobs.Queue("a", 8, "preemption: {withinClusterQueue: LowerPriority}")
	for name, files := range map[string]map[string]string{
		"preempted for good": {"first.yaml": preempting + queuedJob(1), "later.yaml": service},
		"timed out again and again": {
			"first.yaml": testjobs.Queue("a", 16, "") + queuedJob(2), "later.yaml": testjobs.Flavor,
		},
	} {
		files["first.yaml"] = testjobs.Flavor + files["first.yaml"]
		files["config.yaml"] = testjobs.Config("name: gpu, maxSize: 1, " + testjobs.Node)
		files["scenario.yaml"] = testjobs.Scenario("timers: stock\ngoals: [{maxWait: 100h}]\n" +
			"steps: [{apply: [first.yaml]}, {at: 10m, apply: [later.yaml]}, {waitFor: jobs}]")
		simulation, err := New(Options{Scenario: testfiles.Write(t, files), Engine: "virtual", Out: t.TempDir()})
		testcheck.NoError(t, err)
		testcheck.Contains(t, name, fmt.Sprint(simulation.Run(t.Context())), "1 job stalled after an eviction")
	}
}

func TestAGangHoldsNoNodeDuringAStockOut(t *testing.T) {
	const header = "tenant,submit,duration,pods,gpus\n"
	for name, steps := range map[string]string{
		"before its submission": "{stockOut: {group: gpu, for: 10h}}, {replay: {trace: jobs.csv}}",
		"before its scale-up":   "{replay: {trace: jobs.csv}}, {wait: 1s}, {stockOut: {group: gpu, for: 10h}}",
		"when it loses a node": "{replay: {trace: jobs.csv}}, {at: 15m, stockOut: {group: gpu, for: 10h}}, " +
			"{preempt: {group: gpu, nodes: 1}}",
	} {
		result := reportOf(t, testfiles.Write(t, map[string]string{
			"config.yaml":   testjobs.Config("name: gpu, minSize: 1, maxSize: 4, " + testjobs.Node),
			"scenario.yaml": testjobs.Scenario("steps: [{expect: {nodes: 1}}, " + steps + "]"),
			"jobs.csv":      header + "gang,0,1h,2,8\nsingle,1200,1h,1,8",
		}))
		testcheck.Equal(t, name+": finished jobs", 2, result.Jobs.Finished)
		for _, wait := range result.LongestWaits {
			isGang := wait.Namespace == "gang"
			testcheck.Equal(t, name+": "+wait.String(), isGang, wait.Seconds > time.Minute.Seconds())
			testcheck.Equal(t, name+": "+wait.String(), isGang, strings.Contains(wait.Detail, "out of stock"))
		}
	}
}

// Queues can preempt each other without end. With blockAdmission, each turn of that loop is another call of Kueue's
// scheduler at the same instant.
func TestQueuesThatPreemptEachOtherLetTimeGoOn(t *testing.T) {
	const policy = "cohortName: c, " +
		"preemption: {withinClusterQueue: LowerOrNewerEqualPriority, reclaimWithinCohort: Any}"
	const steps = "steps: [{apply: [limits.yaml]}, {replay: {trace: jobs.csv, queue: main}}]"
	limits := testjobs.Flavor + testjobs.Queue("a", 16, policy+", fairSharing: {weight: 0}") +
		testjobs.Queue("b", 16, policy+", queueingStrategy: StrictFIFO") + testjobs.Queue("c", 16, policy) +
		strings.Replace(testjobs.FairSharing, "fairSharing:",
			"waitForPodsReady: {blockAdmission: true}, fairSharing:", 1)
	for seed := range uint64(40) {
		mix := testjobs.Mix{
			Seed: seed, Jobs: 30, Tenants: []string{"a", "a", "b", "c"}, Span: 4 * time.Hour, MeanRun: 2 * time.Hour,
			Sizes: []int{1, 2, 4, 8, 16},
		}
		result := reportOf(t, testfiles.Write(t, map[string]string{
			"config.yaml":   testjobs.Config("name: gpu, maxSize: 8, bootTime: 4m, " + testjobs.Node),
			"scenario.yaml": testjobs.Scenario(steps),
			"limits.yaml":   limits, "jobs.csv": mix.CSV(),
		}))
		testcheck.Equal(t, fmt.Sprint("finished jobs of seed ", seed), 30, result.Jobs.Finished)
	}
}

func TestAJobSetOutlastsAsManyEvictionsAsItMayRestart(t *testing.T) {
	const jobSet = `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: j, namespace: a}, spec: {
  failurePolicy: {maxRestarts: %d}, replicatedJobs: [{name: w, template: {spec: {backoffLimit: 0, template: {
    spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}}]}}`
	const evict = "{wait: 10m}, {preempt: {group: gpu, nodes: 1}}, "
	for maxRestarts := range 4 {
		result := reportOf(t, testfiles.Write(t, map[string]string{
			"config.yaml": testjobs.Config("name: gpu, maxSize: 1, " + testjobs.Node),
			"scenario.yaml": testjobs.Scenario("runTime: 1h\nsteps: [{apply: [j.yaml]}, " +
				evict + evict + "{waitFor: jobs}]"),
			"j.yaml": fmt.Sprintf(jobSet, maxRestarts),
		}))
		what := fmt.Sprint("with maxRestarts ", maxRestarts)
		testcheck.Equal(t, what+", restarts", min(maxRestarts, 2), result.Jobs.Restarts)
		testcheck.Equal(t, what+", failed", maxRestarts < 2, slices.Contains(result.Warnings, "JobSet a/j has failed"))
	}
}
