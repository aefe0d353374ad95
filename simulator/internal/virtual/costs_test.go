package virtual

import (
	"math"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// replayOn returns a world that replays some rows of tenant, submit, duration and GPUs.
func replayOn(rows, fields string, groups ...string) world {
	return world{
		groups: groups, files: map[string]string{"jobs.csv": "tenant,submit,duration,gpus\n" + rows},
		fields: fields + "\nsteps: [{replay: {trace: jobs.csv}}]",
	}
}

func billsOf(result *report.Report) map[string]float64 {
	bills := map[string]float64{}
	for _, tenant := range result.Tenants {
		if tenant.IsNamespace() && tenant.Bill > 0 {
			bills[tenant.Name] = math.Round(tenant.Bill)
		}
	}
	return bills
}

func TestTheBillsAddUpToTheCost(t *testing.T) {
	for seed := range uint64(30) {
		w := randomBudgets(seed)
		if seed%3 == 0 {
			w.fields = "window: {from: 2m, to: 9m}\n" + w.fields
		}
		result, _ := w.try(t)
		total := 0.0
		for _, tenant := range result.Tenants {
			if tenant.IsNamespace() {
				total += tenant.Bill
			}
		}
		if result.Cost == 0 || math.Abs(total-result.Cost) > 1e-9*result.Cost {
			t.Errorf("seed %d: the bills add up to %v, want the cost of %v", seed, total, result.Cost)
		}
	}
}

func TestWhoPaysForWhat(t *testing.T) {
	const (
		fixed = "minSize: 1, maxSize: 1, "
		h100  = "node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: h100, count: 8}}"
		// The last job only keeps the trace from ending.
		tenHours = "a,0,10h,8\nb,0,10h,4\nb,36000,1s,1\n"
		window   = "window: {to: 10h}"
	)
	cheap, dear := "name: cheap, price: 10, "+fixed+testjobs.Node, "name: dear, price: 20, "+fixed
	for name, c := range map[string]struct {
		world world
		want  map[string]float64
	}{
		"one kind of GPU has one rate, and its idle cost goes by use": {
			replayOn(tenHours, window, cheap, dear+testjobs.Node), map[string]float64{"a": 200, "b": 100},
		},
		"a dedicated group is its tenant's": {
			replayOn("a,0,10h,8\na,36000,1s,1\n", window, cheap, dear+"tenant: {namespace: c}, "+testjobs.Node),
			map[string]float64{"a": 100, "c": 200},
		},
		"a pool that nobody uses is divided like the rest": {
			replayOn("a,0,10h,6\nb,0,10h,2\nb,36000,1s,1\n", window, cheap,
				dear+h100[:len(h100)-1]+", taints: [{key: x, effect: NoSchedule}]}"),
			map[string]float64{"a": 225, "b": 75},
		},
	} {
		c.world.files["c.yaml"] = testjobs.Quota("c", 8)
		c.world.fields = strings.Replace(c.world.fields, "steps: [", "steps: [{apply: [c.yaml]}, ", 1)
		result, _ := c.world.try(t)
		testcheck.Equal(t, name, c.want, billsOf(result))
	}
}

func TestAReservationEndsWithTheTrace(t *testing.T) {
	// Four nodes are paid for ten hours, and then only the one that runs the last job.
	reserved := "name: reserved, price: 1, minSize: 4, maxSize: 9, " + testjobs.Node
	result := replayOn("a,0,1h,8\na,36000,100h,1\n", "", reserved).run(t)
	testcheck.Equal(t, "the cost", 4*10+100, math.Round(result.Cost))
	testcheck.Equal(t, "nodes at the end", 4, result.Groups[0].FinalNodes)
}

func TestAWindowCountsOnlyItsCostsAndItsJobs(t *testing.T) {
	result := replayOn("a,0,100h,8\na,36000,1h,8\na,108000,1h,8\n", "window: {from: 10h, to: 30h}",
		"name: pool, price: 10, minSize: 2, maxSize: 2, "+testjobs.Node).run(t)
	testcheck.Equal(t, "cost, idle cost and jobs", [3]float64{400, 190, 1},
		[3]float64{math.Round(result.Cost), math.Round(result.IdleCost), float64(result.Jobs.Submitted)})
}

func TestInterruptedNodesLastTheirMeanLifetime(t *testing.T) {
	w := replayOn(strings.Repeat("a,0,200h,8\n", 10), "", "name: spot, maxSize: 40, "+testjobs.Node)
	w.fields = "steps: [{interrupt: {group: spot, meanLifetime: 10h}}, {replay: {trace: jobs.csv, checkpoint: 10m}}]"
	result := w.run(t)
	if got := result.Jobs.Restarts; got < 160 || got > 240 || result.Jobs.Finished != 10 {
		t.Errorf("got %d restarts and %d finished jobs, want about 200 and 10", got, result.Jobs.Finished)
	}

	w.fields = "steps: [{interrupt: {group: spot, meanLifetime: 1h}}, {replay: {trace: jobs.csv}}]"
	w.files["jobs.csv"] = "tenant,submit,duration,gpus\na,0,50h,8\n"
	_, err := w.try(t)
	testfiles.WantError(t, err, "a replay needs a checkpoint")
}

func TestAQueuesUseIsTrackedOnASharedGroup(t *testing.T) {
	w := replayOn("a,0,1h,8\na,0,1h,4\n", "", "name: pool, maxSize: 9, "+testjobs.Node)
	w.files["queues.yaml"] = testjobs.Flavor + testjobs.Queue("a", 8, "cohortName: c") +
		testjobs.Queue("b", 16, "cohortName: c")
	w.fields = "steps: [{apply: [queues.yaml]}, {replay: {trace: jobs.csv, queue: main}}]"
	summary := strings.Join(strings.Fields(w.run(t).Summary()), " ")
	testcheck.Contains(t, "the summary", summary, "nvidia.com/gpu 8 (24 with borrowing) 12")
	testcheck.Equal(t, "rows of the queue, whose jobs are the namespace's", 1, strings.Count(summary, "queue a a/"))
	testcheck.Lacks(t, "the summary", summary, "queue a 2 ")
}

func TestADaemonSetIsNotBilledForIdleNodes(t *testing.T) {
	w := replayOn("a,0,60s,1\na,360000,60s,1\n", "", "name: pool, price: 10, minSize: 2, maxSize: 2, "+testjobs.Node)
	w.files["agent.yaml"] = agent
	w.fields = "steps: [{apply: [agent.yaml], in: [ops]}, {replay: {trace: jobs.csv}}]"
	for _, tenant := range w.run(t).Tenants {
		if tenant.Name == "ops" {
			testcheck.Equal(t, "its bill is its cost", true, tenant.Cost > 0 && tenant.Bill-tenant.Cost < 1e-6)
			return
		}
	}
	t.Error("the DaemonSet's namespace is no tenant")
}
