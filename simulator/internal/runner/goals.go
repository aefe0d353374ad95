package runner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// EvaluateGoals compares a report with the goals, and returns one result for each bound that a goal sets. A bound on
// waiting time is also missed if a job never started or never ran again after an eviction, or if none was submitted.
func EvaluateGoals(goals []scenario.Goal, result *report.Report) []report.Goal {
	results := []report.Goal{}
	for _, goal := range goals {
		jobs, cost, refusals := metricsOf(goal.Tenant, result)
		add := func(name string, limit, actual float64) *report.Goal {
			results = append(results, report.Goal{
				Tenant: goal.Tenant, Name: name, Limit: limit, Actual: actual, Met: actual <= limit,
			})
			return &results[len(results)-1]
		}
		addWait := func(name string, limit *metav1.Duration, actual float64) {
			if limit == nil {
				return
			}
			g := add(name, limit.Seconds(), actual)
			switch {
			case jobs.NeverStarted > 0:
				g.Met = false
				g.Why = display.Plural(jobs.NeverStarted, "job") + " never started"
			case jobs.Stalled > 0:
				g.Met = false
				g.Why = display.Plural(jobs.Stalled, "job") + " stalled after an eviction"
			case jobs.Submitted == 0:
				g.Met = false
				g.Why = "no job was submitted"
			}
		}
		addWait("p95Wait", goal.P95Wait, jobs.P95Wait)
		addWait("meanWait", goal.MeanWait, jobs.MeanWait)
		addWait("maxWait", goal.MaxWait, jobs.MaxWait)
		if goal.Cost != nil {
			add("cost", *goal.Cost, cost)
		}
		if goal.Refusals != nil {
			add("refusals", float64(*goal.Refusals), float64(refusals))
		}
	}
	return results
}

// metricsOf returns the named tenant's job statistics, cost and refused scale-ups, or the whole run's if name is empty.
// Of several tenants with that name and with jobs or costs, it prefers the namespace.
func metricsOf(name string, result *report.Report) (jobs report.Jobs, cost float64, refusals int) {
	for _, group := range result.Groups {
		if name == "" || group.Tenant == name {
			refusals += group.Refusals
		}
	}
	if name == "" {
		return result.Jobs, result.Cost, refusals
	}
	for _, tenant := range result.Tenants {
		hasWork := tenant.Jobs.Submitted > 0 || tenant.Cost > 0
		if tenant.Name == name && hasWork && (tenant.IsNamespace() || (jobs.Submitted == 0 && cost == 0)) {
			jobs, cost = tenant.Jobs, tenant.Cost
		}
	}
	return jobs, cost, refusals
}
