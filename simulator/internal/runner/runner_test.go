package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

const tick = 200 * time.Millisecond

// cluster is a fake engine in which time passes only while a step sleeps. A script adds and removes its nodes.
type cluster struct {
	*fake.Cluster
	began    time.Time
	recorder *recorder.Recorder
	provider *cloudprovider.Provider
	// script holds the events by their time since the start.
	script  map[time.Duration]recorder.Event
	applied []string
	refused []report.Waiting
}

func (c *cluster) Now() time.Time { return c.Clock.Now() }

func (c *cluster) Sleep(_ context.Context, d time.Duration) error {
	for end := c.Now().Add(d); c.Now().Before(end); {
		c.Clock.Step(tick)
		if event := c.script[c.Clock.Since(c.began)]; event != nil {
			c.recorder.Record(c.Now(), event)
		}
	}
	return nil
}

// Apply records each object, and reports every Job as rejected by its quota for ever.
func (c *cluster) Apply(_ context.Context, objects []*manifest.Object) error {
	for _, o := range objects {
		c.applied = append(c.applied, fmt.Sprint(o.Name, " at ", c.Clock.Since(c.began)))
		if uid := types.UID(o.Name); o.Kind == "Job" {
			c.refused = append(c.refused, report.Waiting{Job: uid, Reason: quotaguard.RejectedAtAdmission})
			c.recorder.Record(c.Now(), recorder.JobChanged{UID: uid, Kind: o.Kind, Name: o.Name})
			c.recorder.Record(c.Now(), recorder.Sample{Rejected: c.refused})
		}
	}
	return nil
}

func (c *cluster) Delete(context.Context, []*manifest.Object) error {
	return errors.New("it is not there")
}
func (c *cluster) Await(ctx context.Context, _ time.Time) error { return c.Sleep(ctx, tick) }

func (c *cluster) Replay(context.Context, *replay.Replay) error { return errors.ErrUnsupported }

func (c *cluster) StockOut(context.Context, string, time.Time) error { return nil }

func (c *cluster) Refresh(ctx context.Context) error { return c.provider.Refresh(ctx) }

func (c *cluster) NodeGroup(name string) NodeGroup { return c.provider.NodeGroup(name) }

func (c *cluster) StartSampling(context.Context)        {}
func (c *cluster) TakeLastSample(context.Context) error { return nil }

// runScenario runs the steps with one group g, of 4-core nodes under a quota of 20 cores. One Node is Ready from 90 s
// to 120 s.
func runScenario(t *testing.T, steps string) (*cluster, error) {
	t.Helper()
	loaded, err := scenario.Load(testfiles.Write(t, map[string]string{
		"scenario.yaml": "{apiVersion: quotamark/v1, kind: Scenario, config: config.yaml, steps: [" + steps + "]}",
		"config.yaml":   "{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: g, maxSize: 9}]}",
		"job.yaml":      "{apiVersion: batch/v1, kind: Job, metadata: {generateName: j}}",
		"pod.yaml":      "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}",
	}), nil)
	testcheck.NoError(t, err)
	group := fake.Group("g", "a")
	c := &cluster{Cluster: fake.New(), recorder: recorder.New(io.Discard, loaded.Config, nil)}
	c.began = c.Now()
	c.script = map[time.Duration]recorder.Event{
		90 * time.Second:  recorder.NodeChanged{Node: group.Template("g-1")},
		120 * time.Second: recorder.NodeChanged{Node: group.Template("g-1"), Gone: true},
	}
	c.SetQuota("a", 20)
	guard, err := gate.New(gate.Config{Access: c.Access(), Groups: []*nodegroup.Spec{group}, Backends: c.Backends()})
	testcheck.NoError(t, err)
	c.provider = cloudprovider.New(cloudprovider.Config{Gate: guard})
	settings, _, err := autoscaler.ParseFlags(false, nil)
	testcheck.NoError(t, err)
	return c, (&Runner{Scenario: loaded, Settings: settings, Cluster: c, Recorder: c.recorder}).Run(t.Context())
}

func TestSteps(t *testing.T) {
	for steps, want := range map[string]string{
		"{expect: {nodes: 1}, within: 2m}":           "passed after 1m30s",
		"{expect: {nodes: 1}, within: 2m, for: 20s}": "passed after 1m50s",
		"{expect: {nodes: 1}}":                       "step 1: wanted 1 Ready nodes within 1m0s, but saw 0 Ready nodes",
		"{wait: 100s}, {expect: {nodes: 1}, for: 1m}": "step 2: wanted 1 Ready nodes for 1m0s, " +
			"but after 20s saw 0 Ready nodes",
		"{delete: [pod.yaml]}, {wait: 1h}":                      "step 1: it is not there",
		"{wait: 30s}, {at: 100s, wait: 5s}, {at: 1s, wait: 5s}": "passed after 1m50s",
		"{at: 100s, preempt: {group: g, nodes: 1}}":             "passed after 1m40s",
		"{apply: [job.yaml]}, {waitFor: jobs, within: 3s}":      "every job to end within 3s, but saw 1 job open",
		"{wait: 1s}":                        "the scenario applies no workload, and no node came up",
		"{apply: [pod.yaml]}, {wait: 100s}": "no workload pod ever ran: the scenario ended first",
	} {
		c, err := runScenario(t, steps)
		got := fmt.Sprint("passed after ", c.Clock.Since(c.began))
		if err != nil {
			got = err.Error()
		}
		testcheck.Contains(t, steps, got, want)
	}
}

func TestScaleAsksOnlyForWhatTheGuardShows(t *testing.T) {
	for steps, want := range map[string]int{
		"{scale: {group: g, to: 9}}":                             5,
		"{scale: {group: g, to: 4}}, {scale: {group: g, to: 1}}": 1,
	} {
		c, err := runScenario(t, steps+", {wait: 100s}")
		testcheck.NoError(t, err)
		testcheck.Equal(t, steps, want, c.provider.NodeGroup("g").TargetSize())
	}
}

func TestRepetitionsGoOnInTheBackground(t *testing.T) {
	c, _ := runScenario(t, "{apply: [job.yaml], repeat: 3, every: 30s}, {at: 40s, apply: [pod.yaml]}")
	testcheck.Equal(t, "what is applied", []string{"j0 at 0s", "j1 at 30s", "p at 40s", "j2 at 1m0s"}, c.applied)
}

func TestWaitForOutlastsRepetitionsAndStockOuts(t *testing.T) {
	for steps, want := range map[string]time.Duration{
		"{wait: 1s}":          time.Second,
		"{apply: [job.yaml]}": 10 * time.Second,
		"{apply: [job.yaml], repeat: 2, every: 30s}":           40 * time.Second,
		"{apply: [job.yaml]}, {stockOut: {group: g, for: 1m}}": 70 * time.Second,
	} {
		c, _ := runScenario(t, steps+", {waitFor: jobs}")
		testcheck.Equal(t, steps, want, c.Clock.Since(c.began).Round(time.Second))
	}
}

func TestGoals(t *testing.T) {
	result := &report.Report{Cost: 30, Jobs: report.JobsOf(3, 2, []float64{10, 50})}
	result.Groups = []*report.Group{{Tenant: "a", Refusals: 1}, {Refusals: 2}}
	own := report.JobsOf(2, 2, []float64{10, 50})
	result.Tenants = []*report.Tenant{{Name: "a", Kind: "namespace", Cost: 5, Jobs: own}}
	half := &metav1.Duration{Duration: 30 * time.Second}
	var got []string
	for _, goal := range EvaluateGoals([]scenario.Goal{
		{Tenant: "a", P95Wait: half, MeanWait: half, Cost: new(5.0), Refusals: new(1)},
		{MeanWait: half, Cost: new(29.0), Refusals: new(2)},
		{Tenant: "idle", MaxWait: half},
	}, result) {
		got = append(got, goal.String())
	}
	testcheck.Equal(t, "goals", []string{
		"missed: p95Wait of a at most 30s (50s)", "met: meanWait of a at most 30s (30s)",
		"met: cost of a at most 5.00 (5.00)", "met: refusals of a at most 1 (1)",
		"missed: meanWait at most 30s (1 job never started)", "missed: cost at most 29.00 (30.00)",
		"missed: refusals at most 2 (3)", "missed: maxWait of idle at most 30s (no job was submitted)",
	}, got)
}

func TestGoalsForPodsAndTheAutoscaler(t *testing.T) {
	second := &metav1.Duration{Duration: time.Second}
	memory := new(resource.MustParse("100Mi"))
	all := scenario.Goal{P95PodWait: second, P95ScaleUp: second, P99Loop: second, AutoscalerMemory: memory}
	evaluate := func(result *report.Report, goal scenario.Goal) (got []string) {
		for _, goal := range EvaluateGoals([]scenario.Goal{goal}, result) {
			got = append(got, goal.String())
			testcheck.Equal(t, "whether "+goal.String()+" has a figure", goal.Why == "", goal.Actual != nil)
		}
		return got
	}
	testcheck.Equal(t, "with no figures", []string{
		"missed: p95PodWait at most 1s (no pod started)",
		"missed: p95ScaleUp at most 1s (no pod waited for a scale-up)",
		"missed: p99Loop at most 1s (not measured: it needs an --autoscaler that times its loop)",
		"missed: autoscalerMemory at most 100Mi (not measured: it needs an --autoscaler that runs to the end)",
	}, evaluate(report.New(), all))

	result := &report.Report{
		Waits: report.Waits{Pods: 19, NeverStarted: 1, P95: 1},
		AutoscalerStats: &report.AutoscalerStats{
			P95ScaleUpSeconds: new(2.0), P99LoopSeconds: new(0.25), PeakMemoryBytes: new(int64(101 << 20)),
		},
		Tenants: []*report.Tenant{
			{Name: "a", Kind: "namespace", Waits: report.Waits{Pods: 18, NeverStarted: 1}, P95ScaleUpSeconds: new(0.0)},
		},
	}
	testcheck.Equal(t, "for the run", []string{
		"met: p95PodWait at most 1s (1s)", "missed: p95ScaleUp at most 1s (2s)", "met: p99Loop at most 1s (250ms)",
		"missed: autoscalerMemory at most 100Mi (101Mi)",
	}, evaluate(result, all))
	testcheck.Equal(t, "for a tenant", []string{
		"missed: p95PodWait of a at most 1s (1 pod never started)", "met: p95ScaleUp of a at most 1s (0s)",
	}, evaluate(result, scenario.Goal{Tenant: "a", P95PodWait: second, P95ScaleUp: second}))
}
