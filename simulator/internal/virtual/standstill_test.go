package virtual

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

// randomStandstill has jobs that often block each other, beside all that can free them after a quiet time:
// slow nodes, scale-down, deadlines, scale-up delays, CronJobs and stock-outs.
func randomStandstill(seed uint64) (w world, steps string) {
	rng := rand.New(rand.NewPCG(seed, 2))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	for i := range 1 + rng.IntN(3) {
		w.groups = append(w.groups, fmt.Sprintf(
			"name: g%d, %sminSize: %s, maxSize: %d, bootTime: %s, "+
				"node: {labels: {pool: g%[1]d}, resources: {cpu: 8}, gpu: {type: a100, count: %[6]s}}",
			i, pick("", "", "tenant: {namespace: a}, "), pick("0", "0", "1"), 1+rng.IntN(3),
			pick("0s", "1m", "12m"), pick("4", "8")))
	}
	template := func(restart, annotations string) string {
		return fmt.Sprintf("template: {metadata: {labels: {app: x}, annotations: {%s%s}}, spec: {restartPolicy: %s, %s"+
			"containers: [{name: c, resources: {limits: {nvidia.com/gpu: %s}}}]}}",
			annotations, pick("", "", "", "cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 2h"), restart,
			pick("", "", "nodeSelector: {pool: g0}, ", "nodeSelector: {pool: g1}, "), pick("1", "4", "4", "8"))
	}
	runTime := func() string { return "quotamark/run-time: " + pick("5s", "3m", "50m") + ", " }
	work := testjobs.Quota("a", 4+4*rng.IntN(4)) + testjobs.Quota("b", 4+4*rng.IntN(4))
	for i := range 2 + rng.IntN(5) {
		head := fmt.Sprintf("metadata: {name: w%d, namespace: %s}", i, pick("a", "a", "b"))
		switch count := 1 + rng.IntN(3); rng.IntN(7) {
		case 0:
			work += fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, %s, spec: {replicas: %d, %s}}\n",
				head, count, template("Always", ""))
		case 1:
			work += fmt.Sprintf("---\n{apiVersion: batch/v1, kind: CronJob, %s, spec: {schedule: '%s * * * *', "+
				"concurrencyPolicy: Forbid, jobTemplate: {spec: {%s}}}}\n",
				head, pick("*/2", "1"), template("Never", runTime()))
		case 2, 3:
			work += fmt.Sprintf("---\n{apiVersion: kubeflow.org/v1, kind: PyTorchJob, %s, spec: {runPolicy: {%s}, "+
				"pytorchReplicaSpecs: {Worker: {replicas: %d, %s}}}}\n",
				head, pick("", "activeDeadlineSeconds: 9000"), count, template("Never", runTime()))
		default:
			work += fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, %s, spec: {parallelism: %d, "+
				"completions: %[2]d, %s}}\n", head, count, template("Never", runTime()))
		}
	}
	w.files, w.fields = map[string]string{"work.yaml": work}, "timers: "+pick("short", "stock")+"\n"
	return w, pick("", "", "{stockOut: {group: g0, for: 3m}}, ", "{scale: {group: g0, to: 3}}, ") +
		"{apply: [work.yaml]}, {wait: " + pick("0s", "5m") + "}, {waitFor: jobs}"
}

func TestAJobThatWaitForGivesUpOnDoesNotStartInADay(t *testing.T) {
	seeds, _ := strconv.ParseUint(cmp.Or(os.Getenv("STANDSTILL_SEEDS"), "200"), 10, 64)
	givenUp := 0
	for seed := range seeds {
		w, steps := randomStandstill(seed)
		// outcome leaves out the Jobs of CronJobs, of which a longer run has more.
		outcome := func(more string) (neverStarted []string) {
			longer := w
			longer.fields += "steps: [" + steps + more + "]"
			result, err := longer.try(t)
			if err != nil && !strings.Contains(err.Error(), "no workload pod ever ran") {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, wait := range result.LongestWaits {
				if isRecurring := strings.Contains(wait.Job, "-"); !wait.Started && !isRecurring {
					neverStarted = append(neverStarted, wait.Job)
				}
			}
			return neverStarted
		}
		first := outcome("")
		if len(first) == 0 {
			continue
		}
		givenUp++
		if testcheck.Equal(t, "jobs that never start", first, outcome(", {wait: 24h}")); t.Failed() {
			t.Fatalf("seed %d:\n%s\n%s%s\n%s", seed, w.groups, w.fields, steps, w.files["work.yaml"])
		}
	}
	if givenUp < int(seeds)/4 {
		t.Errorf("waitFor gave up in %d of %d runs, want a quarter or more", givenUp, seeds)
	}
}

func TestARunEndsAfter200Years(t *testing.T) {
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {containers: [{name: c}]}}}}`
	for _, step := range []string{"waitFor: jobs", "wait: 2562047h"} {
		_, err := world{
			groups: []string{fixed(1)}, files: map[string]string{"job.yaml": job},
			fields: "runTime: 2562047h\nsteps: [{apply: [job.yaml]}, {" + step + "}]",
		}.try(t)
		testfiles.WantError(t, err, "has lasted 200 years")
	}
}
