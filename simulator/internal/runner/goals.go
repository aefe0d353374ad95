package runner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// EvaluateGoals compares a report with the goals, and returns one result for each bound that a goal sets.
func EvaluateGoals(goals []scenario.Goal, result *report.Report) []report.Goal {
	results := []report.Goal{}
	stats := result.Stats()
	for _, goal := range goals {
		// add appends the result for a bound that is set. A reason in whyMissed misses it, whatever the figure.
		add := func(name string, limit, actual *float64, whyMissed string) {
			if limit != nil {
				results = append(results, report.Goal{
					Tenant: goal.Tenant, Name: name, Limit: *limit, Actual: actual,
					Met: whyMissed == "" && *actual <= *limit, Why: whyMissed,
				})
			}
		}
		of := figuresOf(goal.Tenant, result)
		whyJobs := whyJobWaitsMiss(of.Jobs)
		add("p95Wait", seconds(goal.P95Wait), &of.Jobs.P95Wait, whyJobs)
		add("meanWait", seconds(goal.MeanWait), &of.Jobs.MeanWait, whyJobs)
		add("maxWait", seconds(goal.MaxWait), &of.Jobs.MaxWait, whyJobs)
		add("cost", goal.Cost, &of.Cost, "")
		if goal.Refusals != nil {
			add("refusals", new(float64(*goal.Refusals)), new(float64(refusalsOf(goal.Tenant, result))), "")
		}

		podWait, whyPods := p95PodWait(of.Waits)
		add("p95PodWait", seconds(goal.P95PodWait), podWait, whyPods)
		add("p95ScaleUp", seconds(goal.P95ScaleUp), of.P95ScaleUpSeconds,
			ifUnset(of.P95ScaleUpSeconds, "no pod waited for a scale-up"))
		add("p99Loop", seconds(goal.P99Loop), stats.P99LoopSeconds,
			ifUnset(stats.P99LoopSeconds, "not measured: it needs an --autoscaler that times its loop"))
		if goal.AutoscalerMemory != nil {
			memory := report.AsFloat(stats.PeakMemoryBytes)
			add("autoscalerMemory", new(goal.AutoscalerMemory.AsApproximateFloat64()), memory,
				ifUnset(memory, "not measured: it needs an --autoscaler that runs to the end"))
		}
	}
	return results
}

// seconds converts a bound that may be unset.
func seconds(bound *metav1.Duration) *float64 {
	if bound == nil {
		return nil
	}
	return new(bound.Seconds())
}

// ifUnset returns why if the figure is nil, and otherwise "".
func ifUnset(figure *float64, why string) string {
	if figure == nil {
		return why
	}
	return ""
}

// whyJobWaitsMiss returns why the jobs' waits cannot meet any bound, or "" if they can.
func whyJobWaitsMiss(jobs report.Jobs) string {
	switch {
	case jobs.NeverStarted > 0:
		return display.Plural(jobs.NeverStarted, "job") + " never started"
	case jobs.Stalled > 0:
		return display.Plural(jobs.Stalled, "job") + " stalled after an eviction"
	case jobs.Submitted == 0:
		return "no job was submitted"
	}
	return ""
}

// p95PodWait returns the 95th percentile of the pods' waits, and why it cannot meet any bound. It cannot if more than
// one pod in 20 never started, because the true percentile is then the wait of such a pod.
func p95PodWait(waits report.Waits) (_ *float64, whyMissed string) {
	if 20*waits.NeverStarted > waits.Pods+waits.NeverStarted {
		return nil, display.Plural(waits.NeverStarted, "pod") + " never started"
	}
	if waits.Pods == 0 {
		return nil, "no pod started"
	}
	return &waits.P95, ""
}

// figuresOf returns the named tenant's figures, or the whole run's if name is empty. Of several tenants with that name
// and with jobs, pods or costs, it prefers the namespace.
func figuresOf(name string, result *report.Report) report.Tenant {
	if name == "" {
		return report.Tenant{
			Jobs: result.Jobs, Cost: result.Cost, Waits: result.Waits,
			P95ScaleUpSeconds: result.Stats().P95ScaleUpSeconds,
		}
	}
	var found *report.Tenant
	for _, tenant := range result.Tenants {
		hasWork := tenant.Jobs.Submitted > 0 || tenant.Cost > 0 || tenant.Waits.Pods+tenant.Waits.NeverStarted > 0
		if tenant.Name == name && hasWork && (tenant.IsNamespace() || found == nil) {
			found = tenant
		}
	}
	return ptr.Deref(found, report.Tenant{})
}

// refusalsOf counts the refused scale-ups of a tenant's dedicated groups, or of all groups if name is empty.
func refusalsOf(name string, result *report.Report) (refusals int) {
	for _, group := range result.Groups {
		if name == "" || group.Tenant == name {
			refusals += group.Refusals
		}
	}
	return refusals
}
