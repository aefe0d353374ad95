package virtual

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/quotaguard"
)

// twoPools has six jobs that each fill a node for ten minutes, and two shared groups that a budget gives three nodes.
func twoPools(mode string) world {
	const node = "maxSize: 10, price: 0.1, node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: a100, count: 8}}"
	jobs := "name,tenant,submit,duration,gpus\n"
	for _, name := range []string{"j1", "j2", "j3", "j4", "j5", "j6"} {
		jobs += name + ",a,0,600,8\n"
	}
	return world{
		groups:   []string{"name: east, " + node, "name: west, " + node},
		settings: "mode: " + mode + "\nbudgets: [{name: spend, limits: {pricePerHour: 0.3}}]\n",
		files:    map[string]string{"quota.yaml": testjobs.Quota("a", 80), "jobs.csv": jobs},
		fields:   "steps: [{apply: [quota.yaml]}, {replay: {trace: jobs.csv}}, {waitFor: jobs}]",
	}
}

func TestJobsWaitForABudgetThatSharedGroupsHaveInCommon(t *testing.T) {
	result := twoPools("enforce").run(t)
	testcheck.Equal(t, "nodes", 3, result.Groups[0].PeakNodes+result.Groups[1].PeakNodes)
	testcheck.Equal(t, "refusals", 0, result.Totals().Refusals)
	testcheck.Equal(t, "jobs that never started", 0, result.Jobs.NeverStarted)
	testcheck.Equal(t, "the reason", quotaguard.AtBudget, result.LongestWaits[0].Reason)
	testcheck.Contains(t, "the detail", result.LongestWaits[0].Detail, "spend", "0.3 of 0.3")
}

func TestObserveGrantsPastABudgetAndTheAuditorSaysSo(t *testing.T) {
	result, _ := twoPools("observe").try(t)
	testcheck.Equal(t, "nodes", 6, result.Groups[0].PeakNodes+result.Groups[1].PeakNodes)
	testcheck.Equal(t, "withheld", 3, result.Groups[0].WithheldNodes+result.Groups[1].WithheldNodes)
	testcheck.Equal(t, "violations", 1, len(result.Violations))
	testcheck.Contains(t, "the violation", result.Violations[0].Message, "budget spend to 0.40 of pricePerHour")
}
