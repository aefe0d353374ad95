package e2e

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// fidelityCase is a scenario that both engines simulate.
type fidelityCase struct {
	groups []string
	fields string
	files  map[string]string
}

func bootingGroup(name, more string) string {
	return "name: " + name + ", maxSize: 12, backend: kwok, price: 32, bootTime: 10s, " + testjobs.Node + ", " + more
}

// someJobs returns a CSV trace of jobs that arrive within three minutes, and run for about a minute.
func someJobs(seed uint64, count int, sizes []int, tenants ...string) string {
	mix := testjobs.Mix{Seed: seed, Jobs: count, Tenants: tenants, Span: 3 * time.Minute, Sizes: sizes}
	mix.MeanRun, mix.LongestRun = time.Minute, 2*time.Minute
	return mix.CSV()
}

// fidelityCases returns the scenarios of one of the runs. Each run has other jobs.
func fidelityCases(run uint64) map[string]fidelityCase {
	const (
		plain    = "steps: [{apply: [limits.yaml]}, {at: 5s, replay: {trace: jobs.csv}}]"
		queued   = "steps: [{apply: [limits.yaml]}, {at: 5s, replay: {trace: jobs.csv, queue: main}}]"
		reclaims = "cohortName: c, preemption: {reclaimWithinCohort: Any}"
	)
	mixed, quotas := []int{1, 2, 4, 4, 8}, testjobs.Quota("a", 32)+testjobs.Quota("b", 20)
	inZone := func(zone string) string {
		labelled := "node: {labels: {" + corev1.LabelTopologyZone + ": " + zone + "}, "
		return strings.Replace(bootingGroup(zone, ""), "node: {", labelled, 1)
	}
	large := strings.NewReplacer("cpu: 96", "cpu: 192", "price: 32", "price: 48").Replace(bootingGroup("large", ""))
	return map[string]fidelityCase{
		"dedicated": {
			[]string{bootingGroup("a", "tenant: {namespace: a}"), bootingGroup("b", "tenant: {namespace: b}")}, plain,
			map[string]string{"limits.yaml": quotas, "jobs.csv": someJobs(100*run+1, 48, mixed, "a", "b")},
		},
		"shared": {
			[]string{bootingGroup("gpu", "")}, plain,
			map[string]string{"limits.yaml": quotas, "jobs.csv": someJobs(100*run+2, 48, mixed, "a", "b")},
		},
		"cohort": {
			[]string{bootingGroup("gpu", "")}, queued,
			map[string]string{
				"limits.yaml": testjobs.Flavor + testjobs.Queue("a", 24, "cohortName: c") +
					testjobs.Queue("b", 16, "cohortName: c, queueingStrategy: StrictFIFO"),
				"jobs.csv": someJobs(100*run+3, 48, mixed, "a", "a", "b"),
			},
		},
		"preemption": {
			[]string{bootingGroup("gpu", "")},
			`steps:
- {apply: [limits.yaml]}
- {at: 5s, replay: {trace: jobs.csv, queue: main}}
- {at: 60s, replay: {trace: later.csv, queue: main}}`,
			map[string]string{
				"limits.yaml": testjobs.Flavor + testjobs.Queue("a", 16, reclaims) + testjobs.Queue("b", 24, reclaims),
				"jobs.csv":    someJobs(100*run+9, 32, mixed, "a"), "later.csv": someJobs(100*run+10, 16, mixed, "b"),
			},
		},
		"bin packing": {
			[]string{bootingGroup("gpu", "")}, "schedulerConfig: scheduler.yaml\n" + plain,
			map[string]string{
				"limits.yaml": quotas, "jobs.csv": someJobs(100*run+11, 64, []int{1, 1, 2, 2, 4, 8}, "a", "b"),
				"scheduler.yaml": `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
  profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated,
    resources: [{name: nvidia.com/gpu, weight: 5}, {name: cpu, weight: 1}]}}}]}]}`,
			},
		},
		"gangs": {
			[]string{bootingGroup("gpu", "")},
			`steps:
- {apply: [limits.yaml]}
- {at: 5s, replay: {trace: jobs.csv, queue: main}}
- {at: 30s, apply: [training.yaml], in: [a]}`,
			map[string]string{
				"limits.yaml": testjobs.Flavor + testjobs.Queue("a", 64, ""),
				"jobs.csv":    someJobs(100*run+4, 14, []int{8, 16, 16, 32}, "a"),
				"training.yaml": `{apiVersion: kubeflow.org/v1, kind: PyTorchJob,
  metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: main}},
  spec: {pytorchReplicaSpecs: {Worker: {replicas: 2, template: {metadata: {annotations: {quotamark/run-time: 45s}},
    spec: {containers: [{name: c, image: c, resources: {limits: {nvidia.com/gpu: 8}}}]}}}}}}`,
			},
		},
		"zones": {
			[]string{inZone("east"), inZone("west")},
			`steps:
- {apply: [limits.yaml, spread.yaml], in: [a]}
- {at: 5s, replay: {trace: jobs.csv, template: east.yaml}}
- {replay: {trace: more.csv, template: west.yaml}}`,
			map[string]string{
				"limits.yaml": testjobs.Quota("a", 64),
				"jobs.csv":    someJobs(100*run+5, 24, mixed, "a"), "more.csv": someJobs(100*run+6, 12, mixed, "a"),
				"east.yaml": "spec: {nodeSelector: {" + corev1.LabelTopologyZone + ": east}}",
				"west.yaml": "spec: {nodeSelector: {" + corev1.LabelTopologyZone + ": west}}",
				"spread.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: serve}, spec: {replicas: 2,
  selector: {matchLabels: {app: serve}}, template: {metadata: {labels: {app: serve}}, spec: {
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
      {topologyKey: ` + corev1.LabelTopologyZone + `, labelSelector: {matchLabels: {app: serve}}}]}},
    containers: [{name: c, image: c, resources: {requests: {cpu: 8}, limits: {nvidia.com/gpu: 4}}}]}}}}`,
			},
		},
		"stock-out": {
			// Either autoscaler prefers the first, which wastes less.
			[]string{bootingGroup("small", ""), large},
			`autoscalerFlags: [--initial-node-group-backoff-duration=2m, --max-node-group-backoff-duration=2m]
steps:
- {apply: [limits.yaml]}
- {at: 5s, replay: {trace: jobs.csv}}
- {at: 40s, stockOut: {group: small, for: 100s}}`,
			map[string]string{
				"limits.yaml": testjobs.Quota("a", 80), "jobs.csv": someJobs(100*run+7, 24, []int{4, 8, 8}, "a"),
			},
		},
		// Each node idles for a quarter of an hour, so many are needed to average out chance.
		"stock timers": {
			[]string{strings.NewReplacer("10s", "1m", "maxSize: 12", "maxSize: 60").Replace(bootingGroup("gpu", ""))},
			"timers: stock\n" + plain,
			map[string]string{
				"limits.yaml": testjobs.Quota("a", 160) + testjobs.Quota("b", 100),
				"jobs.csv":    someJobs(100*run+8, 160, mixed, "a", "b"),
			},
		},
	}
}

// fidelityRuns is how often each scenario is run, since ties and delays move the figures of a single run by chance.
const fidelityRuns = 3

// TestFidelity prints the rows of the table in the docs.
func TestFidelity(t *testing.T) {
	if os.Getenv("FIDELITY") == "" {
		t.Skip("run make fidelity for this test, which takes half an hour")
	}
	for name := range fidelityCases(0) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var live, virtual [fidelityRuns]*report.Report
			// This returns once all its parallel subtests have.
			hasRun := t.Run("runs", func(t *testing.T) {
				for run := range uint64(fidelityRuns) {
					t.Run(fmt.Sprint(run), func(t *testing.T) {
						t.Parallel()
						live[run], virtual[run] = fidelityCases(run)[name].runOnBothEngines(t)
					})
				}
			})
			if hasRun {
				checkAgreement(t, name, meansOf(live[:]), meansOf(virtual[:]))
			}
		})
	}
}

func (c fidelityCase) runOnBothEngines(t *testing.T) (live, virtual *report.Report) {
	t.Helper()
	var flags []string
	if path := os.Getenv("AUTOSCALER_BIN"); path != "" {
		flags = []string{"--autoscaler", path}
	}
	if !strings.Contains(c.fields, "timers:") {
		c.fields += "\ntimers: short"
	}
	c.files["config.yaml"], c.files["scenario.yaml"] = testjobs.Config(c.groups...), testjobs.Scenario(c.fields)
	path := testfiles.Write(t, c.files)
	live, virtual = simulate(t, path, flags...).report(0), simulate(t, path, "--engine=virtual").report(0)
	t.Logf("cost %.2f / %.2f, in %s / %s", live.Cost, virtual.Cost,
		report.Duration(live.Seconds), report.Duration(virtual.Seconds))
	return live, virtual
}

// means holds the figures that are compared, as means over some runs.
type means struct{ finished, peakNodes, cost, wait, restarts float64 }

func meansOf(reports []*report.Report) (m means) {
	count := float64(len(reports))
	for _, r := range reports {
		m.finished += float64(r.Jobs.Finished) / count
		m.peakNodes += float64(r.PeakNodes) / count
		m.cost += r.Cost / count
		m.wait += r.Jobs.MeanWait / count
		m.restarts += float64(r.Jobs.Restarts) / count
	}
	return m
}

func checkAgreement(t *testing.T, name string, live, virtual means) {
	t.Helper()
	t.Logf("| %s | %.0f | %.1f / %.1f | %.2f / %.2f | %.1f / %.1f | %.1f / %.1f |", name, live.finished, live.peakNodes,
		virtual.peakNodes, live.cost, virtual.cost, live.wait, virtual.wait, live.restarts, virtual.restarts)
	near := func(what string, live, virtual, tolerance float64) {
		const roundingError = 1e-9
		if math.Abs(live-virtual) > tolerance+roundingError {
			t.Errorf("%s: got %.2f in virtual time, want %.2f as live, ± %.2f", what, virtual, live, tolerance)
		}
	}
	near("peak nodes", live.peakNodes, virtual.peakNodes, 1)
	near("cost", live.cost, virtual.cost, 0.05*live.cost)
	near("mean wait", live.wait, virtual.wait, 0.1*live.wait+3)
	near("finished jobs", live.finished, virtual.finished, 0)
}

func TestBothEnginesReplayATraceAlike(t *testing.T) {
	t.Parallel()
	path := testfiles.Write(t, map[string]string{
		"config.yaml": testjobs.Config("name: gpu, minSize: 2, maxSize: 2, backend: kwok, " + testjobs.Node),
		"scenario.yaml": testjobs.Scenario(`timers: short
steps:
- {apply: [limits.yaml]}
- {expect: {nodes: 2}, within: 3m}
- {replay: {trace: jobs.csv, totals: true, queue: main}}`),
		"limits.yaml": testjobs.Flavor + testjobs.Queue("team-a", 8, ""),
		"jobs.csv": `name;tenant;submit;duration;pods;gpus;gpuType;priority
Uneven ${one};Team A;0;8,5;2;7;A100;0
low;Team A;3;1;1;8;;-5
high;Team A;4;4;2;8;;5
huge;Team A;4;1;2;16;;0`,
	})
	for _, engine := range []string{report.Virtual, report.Live} {
		result := simulate(t, path, "--engine", engine).report(0, "Job huge in team-a never started: queued")
		var byWait []string
		for _, wait := range result.LongestWaits {
			byWait = append(byWait, wait.Job)
		}
		equal(t, engine+": the jobs by their waits",
			"Job huge, Job low, Job high, JobSet uneven---one", strings.Join(byWait, ", "))
		equal(t, engine+": finished jobs and pods", [2]int{3, 5}, [2]int{result.Jobs.Finished, result.Waits.Pods})
	}
}
