package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// gpuPod returns the YAML template of a pod that requests some GPUs.
func gpuPod(gpus int) string {
	return fmt.Sprintf("{spec: {restartPolicy: Never, "+
		"containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: %d}}}]}}", gpus)
}

func gpuJob(name string, gpus int) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: %q}, spec: {template: %s}}",
		name, gpuPod(gpus))
}

func pyTorchJob(workers, gpus int) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: train},
  spec: {pytorchReplicaSpecs: {Master: {template: %s}, Worker: {replicas: %d, template: %[1]s}}}}`,
		gpuPod(gpus), workers)
}

// gpuGroup returns the YAML of a group whose nodes have 8 GPUs. more holds further fields.
func gpuGroup(name, more string) string {
	return fmt.Sprintf("{name: %s, maxSize: 4, backend: kwok, %s, "+
		"node: {resources: {cpu: 32}, gpu: {type: a100, count: 8}}}", name, more)
}

func near(t *testing.T, what string, want, got, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance {
		t.Errorf("%s: got %v, want %v to within %v", what, got, want, tolerance)
	}
}

func TestJobsThatTakeTurnsUnderAQuota(t *testing.T) {
	t.Parallel()
	run, w := simulateAndKeep(t, scenario(t, gpuGroup("pool", "price: 3600, bootTime: 10s"), `
runTime: 20s
steps:
- {apply: [quota.yaml, job.yaml], in: [team], repeat: 3}
- waitFor: jobs
goals: [{tenant: team, maxWait: 5m}, {refusals: 0}]`, map[string]string{
		"quota.yaml": quotaIn("team", "requests.nvidia.com/gpu: 4"), "job.yaml": gpuJob("job-${INDEX}", 4),
	}))
	stamped := map[string]float64{}
	for _, pod := range must(w.client.CoreV1().Pods("team").List(t.Context(), metav1.ListOptions{})).Items {
		job := must(w.client.BatchV1().Jobs("team").Get(t.Context(), pod.Labels["job-name"], metav1.GetOptions{}))
		stamped["Job "+job.Name] = pod.Status.StartTime.Sub(job.CreationTimestamp.Time).Seconds()
	}
	r := run.release()
	t.Logf("waits: %v; by the API server: %v", r.LongestWaits, stamped)
	equal(t, "jobs that finished", 3, r.Jobs.Finished)
	for i, wait := range r.LongestWaits {
		near(t, wait.Job+" against the API server's timestamps", stamped[wait.Job], wait.Seconds, 3)
		if least := float64(50 - 20*i); wait.Seconds < least {
			t.Errorf("got %s, want a wait of at least %v seconds", wait, least)
		}
	}
	equal(t, "the reasons", [2]quotaguard.Reason{quotaguard.RejectedAtAdmission, quotaguard.NodeOnItsWay},
		[2]quotaguard.Reason{r.LongestWaits[0].Reason, r.LongestWaits[2].Reason})
	near(t, "the tenant's cost and the idle cost", r.Cost, r.Tenants[0].Cost+r.IdleCost, 1e-6)
	near(t, "the cost", r.Seconds-r.Events[0].At, r.Cost, 0.1)
	near(t, "the cost of the GPU-hours", r.Tenants[0].GPUHours*3600/8, r.Tenants[0].Cost, 1e-6)
	equal(t, "pods that are rejected at the end", 0, len(r.Tenants[0].Waiting))
}

func TestAGangOverItsQuotaNeverStarts(t *testing.T) {
	t.Parallel()
	run := simulate(t, scenario(t, gpuGroup("pool", "price: 1"), `
runTime: 1s
steps: [{apply: [work.yaml], in: [team]}, {expect: {running: 2}, within: 3m}, {waitFor: jobs}]
goals: [{p95Wait: 1h}]`, map[string]string{
		"work.yaml": quotaIn("team", "requests.nvidia.com/gpu: 8") + "\n---\n" + pyTorchJob(3, 4),
	}))
	r := run.report(1, "PyTorchJob train in team never started: rejected at admission: exceeded quota",
		"PyTorchJob team/train: 2 of its 4 pods run", "FAILED: a goal was missed: p95Wait")
	equal(t, "jobs", report.Jobs{Submitted: 1, NeverStarted: 1}, r.Jobs)
	testcheck.Contains(t, "junit.xml", string(must(os.ReadFile(filepath.Join(run.out, "junit.xml")))), `failures="1"`)
}

// withEachAutoscaler runs a test with the built-in loop, and with the real one if there is one.
func withEachAutoscaler(t *testing.T, test func(t *testing.T, flags []string)) {
	t.Parallel()
	t.Run(report.Builtin, func(t *testing.T) { test(t, nil) })
	t.Run("real", func(t *testing.T) { withAutoscaler(t, test) })
}

func TestAStockOutMovesWorkToAnotherZone(t *testing.T) {
	withEachAutoscaler(t, func(t *testing.T, flags []string) {
		// Each autoscaler tries the north first: it comes first, and it is cheaper.
		groups := gpuGroup("north", "price: 1, bootTime: 5m") + ", " + gpuGroup("south", "price: 2")
		r := simulate(t, scenario(t, groups, `
autoscalerFlags: [--expander=price]
steps:
- stockOut: {group: north, for: 1h}
- {apply: [work.yaml], in: [team]}
- {expect: {group: south, nodes: 1, running: 1}, within: 3m}`, map[string]string{
			"work.yaml": quotaIn("team", "requests.nvidia.com/gpu: 8") + "\n---\n" + gpuJob("job", 8),
		}), flags...).report(0)
		if north := r.Groups[0]; north.Backoffs == 0 || north.PeakNodes > 0 || north.Cost > 0 {
			t.Errorf("got %+v, want a group that was backed off, with no node and no cost", north)
		}
	})
}

// Such a Job keeps a deleted pod until it has failed, which on a real node is the kubelet's doing.
func TestAJobThatReplacesOnlyFailedPodsGoesOnAfterAPreemption(t *testing.T) {
	t.Parallel()
	const class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}\n---\n"
	r := simulate(t, scenario(t, strings.Replace(gpuGroup("gpu", "minSize: 1"), "maxSize: 4", "maxSize: 1", 1), `
runTime: 8s
steps:
- {apply: [low.yaml], in: [team]}
- {expect: {running: 1}, within: 3m}
- {apply: [high.yaml], in: [team]}
- waitFor: jobs`, map[string]string{
		"low.yaml": strings.Replace(gpuJob("low", 8), "spec: {", "spec: {podReplacementPolicy: Failed, ", 1),
		"high.yaml": class + strings.Replace(gpuJob("high", 8), "restartPolicy:",
			"priorityClassName: high, restartPolicy:", 1),
	})).report(0)
	equal(t, "jobs that finished", 2, r.Jobs.Finished)
}

func TestAPreemptedGangStartsAgain(t *testing.T) {
	withEachAutoscaler(t, func(t *testing.T, flags []string) {
		r := simulate(t, scenario(t, gpuGroup("spot", "bootTime: 3s"), `
runTime: 15s
steps:
- {apply: [work.yaml], in: [team]}
- {expect: {running: 2}, within: 3m}
- preempt: {group: spot, nodes: 1}
- {expect: {running: 1}, within: 0s}
- {expect: {running: 2, succeeded: 0}, within: 3m}
- waitFor: jobs`, map[string]string{"work.yaml": `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
  metadata: {name: train}, spec: {failurePolicy: {maxRestarts: 1}, replicatedJobs: [{name: workers, template: {spec:
    {parallelism: 2, completions: 2, backoffLimit: 0, template: ` + gpuPod(8) + `}}}]}}`}), flags...).report(0)
		equal(t, "jobs that finished, and pods", [2]int{1, 3}, [2]int{r.Jobs.Finished, r.Waits.Pods})
		if got := r.Steps[5].Seconds; got < 14 {
			t.Errorf("the gang ran for %v seconds after it was whole again, want its run time of 15", got)
		}
	})
}

func TestThePriceExpanderPicksTheCheaperGroup(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		groups := []string{gpuGroup("a", "price: 30"), gpuGroup("b", "price: 10"), gpuGroup("c", "price: 20")}
		simulate(t, scenario(t, strings.Join(groups, ", "), `
autoscalerFlags: [--expander=price]
steps:
- {apply: [job.yaml], in: [team], repeat: 4, every: 4s}
- {expect: {group: b, nodes: 4, running: 4}, within: 3m}`, map[string]string{
			"job.yaml": gpuJob("job-${INDEX}", 8),
		}), flags...).report(0)
	})
}

func TestEveryKindOfWorkloadRuns(t *testing.T) {
	t.Parallel()
	config := `{name: pool, maxSize: 4, bootTime: 2s, node: {resources: {cpu: 8, memory: 32Gi}, reserved: {cpu: 1},
  gpu: {type: t4, count: 16}, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}},
  {name: cpu, maxSize: 1, backend: kwok}`
	path := scenario(t, config, `
runTime: 2s
steps:
- {apply: [work.yaml], in: [team], vars: {WORKERS: "1"}}
- {expect: {succeeded: {min: 6}, running: 6}, within: 4m}
- {apply: [work.yaml], in: [team], vars: {WORKERS: "3"}}
- {expect: {running: 8}, within: 3m}
- waitFor: jobs`, map[string]string{"work.yaml": strings.ReplaceAll(`
{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: mpi},
  spec: {mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {replicas: 2, template: POD}}}}
---
{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: tune}, spec: {rayClusterSpec: {headGroupSpec: {template: POD}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: cron},
  spec: {schedule: "* * * * *", jobTemplate: {spec: {template: POD}}}}
---
{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: ray}, spec: {headGroupSpec: {template: POD},
  workerGroupSpecs: [{groupName: g, replicas: ${WORKERS}, template: POD}]}}
---
{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: serve},
  spec: {replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: POD}}}
---
{apiVersion: example.com/v1, kind: Sweep, metadata: {name: sweep}, spec: {template: POD}}`, "POD", gpuPod(1))})
	file := filepath.Join(path, "config.yaml")
	withPlugin := string(must(os.ReadFile(file))) + "\nextendedResourceToleration: true"
	check(t, os.WriteFile(file, []byte(withPlugin), 0o600))
	r := simulate(t, path, "--strict").report(1, "--strict: these are not simulated: Sweep (1)")
	if r.Jobs.Submitted < 3 || r.Jobs.NeverStarted > 1 {
		t.Errorf("got %+v, want the MPIJob, the RayJob and a Job of the CronJob to have started", r.Jobs)
	}
}

func TestUpHoldsAClusterForServe(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	up := &simulation{start(t, "quotamark-sim", "up", "--out", out), out}
	up.awaitOutput("stays up")
	config := testfiles.One(t, "config.yaml", `{apiVersion: quotamark/v1, kind: Config,
  cluster: {kubeconfig: `+filepath.Join(out, "kubeconfig")+`}, nodeGroups: [
  {name: hollow, maxSize: 1, bootTime: 1s, node: {resources: {cpu: 4}, reserved: {cpu: 500m}}},
  {name: fake, maxSize: 1, bootTime: 1s, node: {resources: {cpu: 4}, reserved: {cpu: 500m}}, backend: kwok}]}`)
	w := up.world()
	for _, group := range w.provider(must(builder.Load(config, nil)), builder.Options{}).NodeGroups() {
		check(t, group.IncreaseSize(t.Context(), 1))
		equal(t, group.Id()+"'s cores", "3500m", w.awaitNodes(group.Id(), 1)[0].Status.Allocatable.Cpu().String())
	}
	check(t, up.Process.Signal(os.Interrupt))
	up.finish(0)
}
