package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/access/fake"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testcheck"
	"github.com/quotamark/quotamark/internal/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard/gate"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// cluster is an engine in which time passes only while a step sleeps. Its nodes come and go on a script.
type cluster struct {
	*fake.Cluster
	began    time.Time
	recorder *recorder.Recorder
	provider *cloudprovider.Provider
	// script holds the events by their time since the start.
	script map[time.Duration]recorder.Event
}

func (c *cluster) Now() time.Time { return c.Clock.Now() }

func (c *cluster) Sleep(_ context.Context, d time.Duration) error {
	for end := c.Now().Add(d); c.Now().Before(end); {
		c.Clock.Step(expectPeriod)
		if event := c.script[c.Clock.Since(c.began)]; event != nil {
			c.recorder.Record(c.Now(), event)
		}
	}
	return nil
}

func (c *cluster) Apply(context.Context, []*manifest.Object) error { return nil }
func (c *cluster) Delete(context.Context, []*manifest.Object) error {
	return errors.New("it is not there")
}
func (c *cluster) Provider() *cloudprovider.Provider    { return c.provider }
func (c *cluster) StartSampling(context.Context)        {}
func (c *cluster) TakeLastSample(context.Context) error { return nil }

// play has the group g, of 4-core nodes under a quota of 20 cores. One Node is Ready from 90 s to 120 s.
func play(t *testing.T, steps string) (*cluster, error) {
	t.Helper()
	loaded, err := scenario.Load(testfiles.Write(t, map[string]string{
		"scenario.yaml": "{apiVersion: quotamark/v1, kind: Scenario, config: config.yaml, steps: [" + steps + "]}",
		"config.yaml":   "{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: g, maxSize: 9}]}",
		"pod.yaml":      "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}",
	}), nil)
	testcheck.NoError(t, err)
	group := fake.Group("g", "a")
	c := &cluster{Cluster: fake.New(), recorder: recorder.New(io.Discard, loaded.Config)}
	c.began = c.Now()
	c.script = map[time.Duration]recorder.Event{
		90 * time.Second:  recorder.NodeChanged{Node: group.Template("g-1")},
		120 * time.Second: recorder.NodeChanged{Node: group.Template("g-1"), Gone: true},
	}
	c.SetQuota("a", 20)
	guard, err := gate.New(gate.Config{Access: c.Access(), Groups: []*nodegroup.Spec{group}, Backends: c.Backends()})
	testcheck.NoError(t, err)
	c.provider = cloudprovider.New(cloudprovider.Config{Gate: guard})
	return c, (&Runner{Scenario: loaded, Cluster: c, Recorder: c.recorder}).Run(t.Context())
}

func TestSteps(t *testing.T) {
	for steps, want := range map[string]string{
		"{expect: {nodes: 1}, within: 2m}":           "passed after 1m30s",
		"{expect: {nodes: 1}, within: 2m, for: 20s}": "passed after 1m50s",
		"{expect: {nodes: 1}}":                       "step 1: wanted 1 Ready nodes within 1m0s, but saw 0 Ready nodes",
		"{wait: 100s}, {expect: {nodes: 1}, for: 1m}": "step 2: wanted 1 Ready nodes for 1m0s, " +
			"but after 20s saw 0 Ready nodes",
		"{delete: [pod.yaml]}, {wait: 1h}":  "step 1: it is not there",
		"{wait: 1s}":                        "the scenario applies no workload, and no node came up",
		"{apply: [pod.yaml]}, {wait: 100s}": "no workload pod ever ran: the scenario ended first",
	} {
		c, err := play(t, steps)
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
		c, err := play(t, steps+", {wait: 100s}")
		testcheck.NoError(t, err)
		testcheck.Equal(t, steps, want, c.provider.NodeGroup("g").TargetSize())
	}
}
