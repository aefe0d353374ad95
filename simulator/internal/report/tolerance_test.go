package report

import (
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// measured returns a run that has every figure.
func measured() *Report {
	r := New()
	r.Scenario, r.Passed, r.Seconds, r.Cost = "perf/burst.yaml", true, 1000, 200
	r.Steps = []Step{{Name: "apply", Passed: true}, {Name: "expect 5 nodes", Passed: true}}
	r.Waits, r.Jobs = WaitsOf([]float64{100}), JobsOf(1, 1, []float64{100})
	r.Waits.Pods = 100
	r.AutoscalerStats = &AutoscalerStats{
		Version: "1.2.3", Loops: new(int64(50)), MeanLoopSeconds: new(0.01), P99LoopSeconds: new(20.0),
		CPUSeconds: new(60.0), PeakMemoryBytes: new(int64(1 << 30)), APIRequests: new(int64(5000)),
		P95ScaleUpSeconds: new(1.0),
	}
	return r
}

func TestAFigureMayRiseByTheToleranceOrItsMargin(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Report)
		want   string
	}{
		"nothing changes":       {func(*Report) {}, ""},
		"another checkout":      {func(r *Report) { r.Scenario = "/other/perf/burst.yaml" }, ""},
		"exactly the tolerance": {func(r *Report) { r.Waits.P95 = 110 }, ""},
		"a small loop triples":  {func(r *Report) { *r.AutoscalerStats.MeanLoopSeconds = 0.03 }, ""},
		"a small wait triples":  {func(r *Report) { *r.AutoscalerStats.P95ScaleUpSeconds = 3 }, ""},
		"pods wait": {
			func(r *Report) { r.Waits.P95 = 111 }, "p95PodWait went from 1m40s to 1m51s (+11%), and may be 1m50s",
		},
		"a slow scale-up":  {func(r *Report) { *r.AutoscalerStats.P95ScaleUpSeconds = 21 }, "p95ScaleUp went"},
		"a slow loop":      {func(r *Report) { *r.AutoscalerStats.P99LoopSeconds = 23 }, "p99Loop went"},
		"slow loops":       {func(r *Report) { *r.AutoscalerStats.MeanLoopSeconds = 1 }, "meanLoop went"},
		"memory":           {func(r *Report) { *r.AutoscalerStats.PeakMemoryBytes *= 2 }, "from 1024Mi to 2048Mi"},
		"CPU":              {func(r *Report) { *r.AutoscalerStats.CPUSeconds = 67 }, "autoscalerCPU went"},
		"requests":         {func(r *Report) { *r.AutoscalerStats.APIRequests = 5501 }, "apiRequests went"},
		"a job's wait":     {func(r *Report) { r.Jobs.MaxWait = 200 }, "maxWait went"},
		"cost":             {func(r *Report) { r.Cost = 221 }, "cost went"},
		"a pod left":       {func(r *Report) { r.Waits.NeverStarted = 1 }, "podsNeverStarted went from 0 to 1"},
		"no job starts":    {func(r *Report) { r.Jobs = JobsOf(1, 0, nil) }, "jobsNeverStarted went from 0 to 1"},
		"fewer pods":       {func(r *Report) { r.Waits.Pods = 89 }, "fewerPodsStarted went from 0 to 11"},
		"the run is short": {cutShort, "the new run failed: step 1: too slow"},
	} {
		next := measured()
		tc.change(next)
		judgement, err := Judge(Run{"a", measured()}, Run{"b", next}, 0.1)
		testcheck.NoError(t, err)
		testcheck.Equal(t, name+": passed", tc.want == "", judgement.Passed)
		if regressions := judgement.Regressions(); tc.want != "" {
			testcheck.Contains(t, name, strings.Join(regressions, "\n"), tc.want)
		}
	}
}

// cutShort makes a run fail in its first step, before any pod has started.
func cutShort(r *Report) {
	r.Passed, r.Failure = false, "step 1: too slow"
	r.Steps, r.Waits = []Step{{Name: "apply"}}, Waits{}
}

func TestABaseThatMissedAGoalHidesNoNewFailure(t *testing.T) {
	failed := func(secondMet bool, violations ...Violation) Run {
		r := measured()
		r.Passed, r.Violations = false, violations
		r.Goals = []Goal{{Name: "cost", Limit: 1}, {Name: "refusals", Met: secondMet, Actual: new(2.0)}}
		return Run{"run", r}
	}
	for want, next := range map[string]Run{
		"":                               failed(true),
		"the auditor found 1 violation.": failed(true, Violation{}),
		"a goal was missed: refusals at most 0 (2)": failed(false),
	} {
		judgement, err := Judge(failed(true), next, 0.1)
		testcheck.NoError(t, err)
		testcheck.Equal(t, "the failure", want, judgement.Failure)
	}
}

func TestRunsThatCannotBeJudged(t *testing.T) {
	for want, change := range map[string]func(*Report){
		"different scenarios: a ran other.yaml":  func(r *Report) { r.Scenario = "other.yaml" },
		`step 2 is "expect 9 nodes" in a`:        func(r *Report) { r.Steps[1].Name = "expect 9 nodes" },
		"a has 1 step, and b has 2":              func(r *Report) { r.Steps = r.Steps[:1] },
		"a has no autoscalerStats":               func(r *Report) { r.AutoscalerStats = nil },
		"the same figures, but a has no p99Loop": func(r *Report) { r.AutoscalerStats.P99LoopSeconds = nil },
		"its autoscaler did not export": func(r *Report) {
			r.Autoscaler, r.AutoscalerStats = CompiledIn, &AutoscalerStats{}
		},
		"a did not finish its steps, so it cannot be": cutShort,
	} {
		base := measured()
		change(base)
		_, err := Judge(Run{"a", base}, Run{"b", measured()}, 0.1)
		testfiles.WantError(t, err, want)
	}
}

func TestEveryOutputShowsTheAutoscalersFigures(t *testing.T) {
	r := measured()
	r.AutoscalerStats.CPUSeconds = nil
	testcheck.Contains(t, "the summary", r.Summary(), "Autoscaler 1.2.3: p95 scale-up 1s, loops 50, mean loop 10ms, "+
		"p99 loop 20s, peak memory 1024Mi, API requests 5000\n")
	page, err := r.html()
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the page", string(page), "version 1.2.3", "<dt>peak memory</dt><dd>1024Mi</dd>")
	junit, err := r.junit()
	testcheck.NoError(t, err)
	testcheck.Contains(t, "junit.xml", string(junit), `name="autoscalerStats.peakMemoryBytes" value="1073741824"`)
	testcheck.Lacks(t, "the outputs", string(page)+string(junit), "CPU time", "cpuSeconds")
}
