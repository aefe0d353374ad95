package virtual

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/quotaguard"
)

// randomFlavors has three queues, in cohorts or not, over flavors that name a zone or none. Each zone has a shared
// group that is large enough for anything.
func randomFlavors(seed uint64) world {
	rng := rand.New(rand.NewPCG(seed, 1))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	var limits strings.Builder
	document := func(kind, metadata, spec string) {
		const format = "---\n{apiVersion: kueue.x-k8s.io/v1beta2, kind: %s, metadata: {%s}, spec: {%s}}\n"
		fmt.Fprintf(&limits, format, kind, metadata, spec)
	}
	flavors := 2 + rng.IntN(2)
	for i := range flavors {
		spec := pick("", "", "nodeLabels: {zone: a}", "nodeLabels: {zone: b}")
		document("ResourceFlavor", fmt.Sprint("name: f", i), spec)
	}
	document("Cohort", "name: inner", "parentName: outer")
	teams := []string{"a", "b", "c"}
	for _, team := range teams {
		cohort, quotas := pick("", "inner", "inner", "outer"), []string{}
		for _, i := range rng.Perm(flavors)[:1+rng.IntN(flavors)] {
			limit := ""
			if cohort != "" {
				limit = pick("", "", "borrowingLimit: 4", "lendingLimit: 2")
			}
			const format = "{name: f%d, resources: [{name: nvidia.com/gpu, nominalQuota: %d, %s}]}"
			quotas = append(quotas, fmt.Sprintf(format, i, 2+rng.IntN(10), limit))
		}
		document("ClusterQueue", "name: "+team, fmt.Sprintf("namespaceSelector: {}, cohortName: '%s', "+
			"flavorFungibility: {whenCanBorrow: %s}, "+
			"resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [%s]}]",
			cohort, pick("MayStopSearch", "TryNextFlavor"), strings.Join(quotas, ", ")))
		document("LocalQueue", "name: main, namespace: "+team, "clusterQueue: "+team)
	}
	jobs := "tenant,submit,duration,pods,gpus\n"
	for range 30 {
		jobs += fmt.Sprintf("%s,%d,%d,%d,%s\n",
			pick(teams...), rng.IntN(600), 30+rng.IntN(300), 1+rng.IntN(2), pick("1", "2", "4"))
	}
	group := func(zone string) string {
		return fmt.Sprintf("name: %s, maxSize: 99, bootTime: 20s, "+
			"node: {labels: {zone: %[1]s}, resources: {cpu: 8}, gpu: {type: a100, count: 4}}", zone)
	}
	return world{
		groups: []string{group("a"), group("b")}, fields: "timers: short\n" + queued,
		files: map[string]string{"limits.yaml": limits.String(), "jobs.csv": jobs},
	}
}

func TestEveryJobThatKueueAdmitsGetsItsNodes(t *testing.T) {
	started := 0
	for seed := range uint64(150) {
		result := randomFlavors(seed).run(t)
		for reason, series := range result.Pending {
			isExpected := reason == string(quotaguard.Queued) || reason == string(quotaguard.NodeOnItsWay)
			if !isExpected && series.Peak() > 0 {
				t.Fatalf("seed %d: %v pods waited as %q", seed, series.Peak(), reason)
			}
		}
		// A pod exists only once Kueue has admitted its job.
		if limit := time.Minute.Seconds(); result.Waits.Max > limit {
			t.Fatalf("seed %d: a pod waited for %v s, want at most %v", seed, result.Waits.Max, limit)
		}
		for _, wait := range result.LongestWaits {
			if !wait.Started && wait.Reason != quotaguard.Queued {
				t.Fatalf("seed %d: %s never started: %s: %s", seed, wait.Job, wait.Reason, wait.Detail)
			}
		}
		started += result.Jobs.Finished
	}
	if started < 3000 {
		t.Errorf("got %d jobs that ran, want at least 3000", started)
	}
}

func TestAPodThatLeavesItsQueueMakesRoomOnAnotherGroup(t *testing.T) {
	job := func(name, zone string) string {
		return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: a, labels: {kai.scheduler/queue: q}},
  spec: {template: {spec: {restartPolicy: Never, nodeSelector: {zone: %s},
  containers: [{name: c, resources: {limits: {nvidia.com/gpu: 4}}}]}}}}
`, name, zone)
	}
	w := randomFlavors(0)
	w.fields = "runTime: 1h\nsteps: [{apply: [first.yaml]}, {at: 5m, apply: [second.yaml]}, {waitFor: jobs}]"
	w.files = map[string]string{"second.yaml": job("second", "b"), "first.yaml": job("first", "a") + `---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: q},
  spec: {resources: {gpu: {limit: 4}, cpu: {limit: -1}, memory: {limit: -1}}}}`}
	// The first job ends at 1h21s. The second's node is granted at the next scan, and boots.
	testcheck.Equal(t, "waits", map[string]float64{"first": 21, "second": 3621 + 1 + 20 - 300}, waitsIn(w.run(t)))
}
