package plan

import (
	"fmt"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

func planOf(t *testing.T, config string, documents ...string) *Plan {
	t.Helper()
	p, err := planDocuments(t, config, documents...)
	testcheck.NoError(t, err)
	return p
}

// twoZones has two groups of one tenant, whose nodes have 8 GPUs.
var twoZones = testjobs.Config(
	"name: east, maxSize: 9, price: 10, tenant: {namespace: a}, "+testjobs.Node,
	"name: west, maxSize: 9, price: 12, tenant: {namespace: a}, "+testjobs.Node)

func TestLimitsListsEveryQuotaQueueAndCohort(t *testing.T) {
	p := planOf(t, sharedPool, testjobs.Quota("a", 20),
		workloadOf("Job", "parallelism: 3,", "limits: {nvidia.com/gpu: 2}"),
		testjobs.Flavor+testjobs.Queue("b", 8, "cohortName: c")+testjobs.Queue("d", 16, "cohortName: c"))
	got := map[string]string{}
	for _, l := range p.Limits {
		if l.Resource == "nvidia.com/gpu" || l.Kind == "ResourceQuota" {
			got[l.Kind+" "+l.Namespace+l.Name[:1]] = fmt.Sprint(l.Used, " of ", l.Limit, ", at most ", l.Max)
		}
	}
	testcheck.Equal(t, "limits", map[string]string{
		"ResourceQuota a" + p.Limits[0].Name[:1]: "6 of 20, at most 20", "ClusterQueue b": "0 of 8, at most 24",
		"ClusterQueue d": "0 of 16, at most 24", "Cohort c": "0 of 24, at most 24",
	}, got)
}

func TestGroupsThatShareALimitDoNotEachCostAllOfIt(t *testing.T) {
	for budgets, want := range map[string]float64{
		"": 4 * 12, "budgets: [{name: b, limits: {nodes: 3}}]": 3 * 12,
		"budgets: [{name: b, limits: {pricePerHour: 33}}]":                33,
		"mode: observe\nbudgets: [{name: b, limits: {pricePerHour: 33}}]": 9*10 + 9*12,
	} {
		testcheck.Equal(t, budgets, want, planOf(t, twoZones+budgets, testjobs.Quota("a", 36)).MaxCostPerHour)
	}
}

func TestChangesHasOnlyWhatDiffers(t *testing.T) {
	base := planOf(t, twoZones, testjobs.Quota("a", 16))
	quota := "ResourceQuota a/" + base.Limits[0].Name + ", requests.nvidia.com/gpu"
	testcheck.Equal(t, "with no change", []Change{}, base.Since(base).Changes)
	testcheck.Equal(t, "with a larger quota", []Change{
		{quota, "limit", "16", "32"}, {"group east", "headroom", "2", "4"}, {"group west", "headroom", "2", "4"},
		{"cluster", "maxCostPerHour", "24", "48"},
	}, planOf(t, twoZones, testjobs.Quota("a", 32)).Since(base).Changes)
	removed := planOf(t, twoZones, "{apiVersion: v1, kind: Namespace, metadata: {name: a}}").Since(base)
	testcheck.Contains(t, "with the quota removed", fmt.Sprint(removed.Changes), "limit 16 }", "24 198}")
}
