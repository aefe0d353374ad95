package virtual

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func TestNoNodeIsBoughtForAGangThatCannotBeWhole(t *testing.T) {
	result, _ := world{
		groups: []string{"name: gpu, maxSize: 9, tenant: {namespace: a}, " + testjobs.Node},
		fields: replayed, files: traceOf(testjobs.Quota("a", 12), "x,a,5,60,3,4,"),
	}.try(t)
	testcheck.Equal(t, "peak nodes", 0, result.PeakNodes)
	testcheck.Contains(t, "the summary", result.Summary(), "Job x in a never started: quota ceiling", "start together")
}

// b's gang needs two nodes of the group g, which it can have only once a limit that is not b's has more room. That
// is four minutes after it arrives.
func TestAGangStartsOnceAnotherTenantsLimitAllowsItsNodes(t *testing.T) {
	const (
		ofA       = "name: g, tenant: {namespace: a}, isolate: false, maxSize: 9, " + testjobs.Node
		other     = "name: other, maxSize: 1, node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: t4, count: 1}}"
		gang      = "gang,b,60,100,2,8,"
		raiseLate = "timers: short\nsteps: [{apply: [limits.yaml]}, {replay: {trace: jobs.csv}}, " +
			"{at: 4m, apply: [more.yaml]}]"
	)
	withMore := func(files map[string]string) map[string]string {
		files["more.yaml"] = testjobs.Quota("a", 16)
		return files
	}
	// This job arrives a minute before the gang, and takes the one node of the other group.
	const holder = "holder,a,0,300,1,1,"
	const prefersOther = "timers: short\nautoscalerFlags: [--expander=least-waste]\n" + replayed
	for name, w := range map[string]world{
		"its quota is raised": {
			groups: []string{ofA}, fields: raiseLate, files: withMore(traceOf(testjobs.Quota("a", 8), gang)),
		},
		"its namespace is created": {
			groups: []string{ofA}, fields: raiseLate, files: withMore(traceOf(testjobs.Quota("b", 99), gang)),
		},
		"its pod on another node ends": {
			groups: []string{other, ofA}, fields: prefersOther, files: traceOf(testjobs.Quota("a", 16), holder, gang),
		},
		"another group leaves their budget": {
			groups:   []string{other, "name: g, maxSize: 9, " + testjobs.Node},
			settings: "budgets: [{name: all, limits: {nodes: 2}}]\n",
			fields:   prefersOther, files: traceOf("", holder, gang),
		},
	} {
		t.Run(name, func(t *testing.T) {
			if wait := waitsIn(w.run(t))["gang"]; wait < 240 || wait > 270 {
				t.Errorf("got a wait of %v s, want a little over four minutes", wait)
			}
		})
	}
}

// Each gang here lacks a node throughout, while something else about it changes.
func TestAGangsReasonEndsWithItsCause(t *testing.T) {
	for name, c := range map[string]struct {
		world  world
		reason quotaguard.Reason
		want   report.Series
	}{
		// Its quota has room when it asks. A younger job then takes that room, from 10 s to 110 s.
		"a quota that has room again": {
			world: world{
				groups: []string{fixed(2)}, fields: replayed,
				files: traceOf(testjobs.Quota("a", 16),
					"other,b,0,1h,1,8,", "gang,a,10,60,2,8,", "small,a,10,100,1,4,"),
			},
			reason: quotaguard.AtMaxSize, want: report.Series{{10, 2}, {3600, 0}},
		},
		"a stock-out that is over": {
			world: world{
				groups: []string{"name: gpu, minSize: 1, maxSize: 2, " + testjobs.Node},
				fields: "steps: [{stockOut: {group: gpu, for: 5m}}, {replay: {trace: jobs.csv}}]",
				files:  traceOf("", "other,b,0,1h,1,8,", "gang,a,10,60,2,8,"),
			},
			reason: quotaguard.StuckStarting, want: report.Series{{10, 2}, {300, 0}},
		},
		"a stock-out that begins while two gangs wait": {
			world: world{
				groups: []string{"name: gpu, minSize: 1, maxSize: 2, " + testjobs.Node},
				fields: "steps: [{replay: {trace: jobs.csv}}, {at: 1m, stockOut: {group: gpu, for: 5m}}]",
				files:  traceOf("", "other,b,0,1h,1,8,", "gang,a,10,60,2,8,", "next,a,10,60,2,8,"),
			},
			reason: quotaguard.StuckStarting, want: report.Series{{60, 4}, {360, 0}},
		},
		"a stock-out in a group that is at its maxSize anyway": {
			world: world{
				groups: []string{fixed(2)},
				fields: "steps: [{replay: {trace: jobs.csv}}, {at: 1m, stockOut: {group: gpu, for: 5m}}]",
				files:  traceOf("", "other,b,0,1h,1,8,", "gang,a,10,60,2,8,"),
			},
			reason: quotaguard.AtMaxSize, want: report.Series{{10, 2}, {3600, 0}},
		},
		// a's job arrives with b's gang, and runs on the fixed nodes. Until it ends, it lowers the ceiling of g.
		"a ceiling that has risen again": {
			world: world{
				groups: []string{fixed(2), "name: g, tenant: {namespace: a}, isolate: false, maxSize: 2, " +
					"node: {resources: {cpu: 96, memory: 680Gi}, gpu: {type: a100, count: 4}}"},
				fields: "steps: [{apply: [limits.yaml]}, {replay: {trace: jobs.csv}}, {wait: 1h}]",
				files: traceOf(testjobs.Quota("a", 16),
					"first,b,0,1,1,8,", "gang,b,10,60,7,4,", "small,a,10,100,2,8,"),
			},
			reason: quotaguard.QuotaCeiling, want: report.Series{{10, 7}, {110, 0}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, _ := c.world.try(t) // a run fails if its gang never starts
			testcheck.Equal(t, "violations", nil, result.Violations)
			testcheck.Equal(t, "pods that wait for this reason", c.want, result.Pending[string(c.reason)])
		})
	}
}
