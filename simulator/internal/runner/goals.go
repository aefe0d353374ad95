package runner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Judge sets a run's figures against each bound of the goals.
func Judge(goals []scenario.Goal, result *report.Report) []report.Goal {
	judged := []report.Goal{}
	for _, goal := range goals {
		jobs, cost, refusals := figuresOf(goal.Tenant, result)
		add := func(name string, limit, actual float64) *report.Goal {
			judged = append(judged, report.Goal{
				Tenant: goal.Tenant, Name: name, Limit: limit, Actual: actual, Met: actual <= limit,
			})
			return &judged[len(judged)-1]
		}
		addWait := func(name string, limit *metav1.Duration, actual float64) {
			if limit == nil {
				return
			}
			switch g := add(name, limit.Seconds(), actual); {
			case jobs.NeverStarted > 0:
				g.Met, g.Why = false, display.Plural(jobs.NeverStarted, "job")+" never started"
			case jobs.Submitted == 0:
				g.Met, g.Why = false, "no job was submitted"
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
	return judged
}

// figuresOf prefers a namespace to another tenant of the same name. With no name it takes the whole run.
func figuresOf(name string, result *report.Report) (jobs report.Jobs, cost float64, refusals int) {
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
