package virtual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// answer is what plan and this engine must agree on, just after some objects have been applied.
type answer struct {
	// Headroom is by group, and Waiting counts pods by reason.
	Headroom map[string]int
	Waiting  map[quotaguard.Reason]int
}

func newAnswer() answer {
	return answer{Headroom: map[string]int{}, Waiting: map[quotaguard.Reason]int{}}
}

func answerOfPlan(t *testing.T, dir string) answer {
	config, err := builder.Load(filepath.Join(dir, "config.yaml"), nil)
	testcheck.NoError(t, err)
	result, err := plan.Files(config, manifest.Reader{}, []string{filepath.Join(dir, "cluster.yaml")})
	testcheck.NoError(t, err)
	a := newAnswer()
	for _, g := range result.Groups {
		a.Headroom[g.Name] = g.Headroom
	}
	for _, row := range result.Waiting {
		a.Waiting[row.Reason] += row.Count
	}
	return a
}

// answerOfEngine applies the objects, and lets no time pass, so that no node has been added. It skips the test if the
// engine says that it does not simulate something in them.
func answerOfEngine(t *testing.T, c *Cluster) answer {
	a := newAnswer()
	s := c.config.Scenario
	events := recorder.New(io.Discard, s.Config, nil)
	err := c.Run(t.Context(), "", events, func(ctx context.Context) error {
		return cmp.Or(c.Apply(ctx, s.Objects[0]), c.Sleep(ctx, 0))
	})
	testcheck.NoError(t, err)
	result, err := events.Report(c.Now())
	testcheck.NoError(t, err)
	for _, name := range []string{
		"Pod spec.schedulerName", string(support.StorageQuota), string(support.RestrictedClaimTemplate),
	} {
		if result.Unplayed[name] > 0 {
			t.Skipf("the engine counts this as not simulated: %s", name)
		}
	}
	verdict := quotaguard.Evaluate(c.provider.FullSnapshot())
	for _, g := range verdict.Groups {
		a.Headroom[g.Name] = g.Headroom
	}
	c.scanner.ApplyWaits(verdict)
	c.workloads.RefreshWaits()
	for _, rows := range c.workloads.TakeWaits() {
		for _, row := range rows {
			a.Waiting[row.Reason] += row.Count
		}
	}
	return a
}

// clusterFor returns an engine for a golden case, or an error if the engine cannot start from such files.
func clusterFor(t *testing.T, dir string) (*Cluster, error) {
	text := fmt.Sprintf("apiVersion: quotamark/v1\nkind: Scenario\nconfig: %s\ntolerateOwnTenant: false\n"+
		"steps: [{apply: [%s]}]", filepath.Join(dir, "config.yaml"), filepath.Join(dir, "cluster.yaml"))
	s, err := scenario.Load(testfiles.One(t, "scenario.yaml", text), nil)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.AllObjects(), (*manifest.Object).HasStatus) {
		return nil, errors.New("the case is a dump, and a scenario starts from an empty cluster")
	}
	settings, _, err := autoscaler.ParseFlags(false, s.Config.AutoscalerFlags)
	testcheck.NoError(t, err)
	settings.EnforceMinSize = false
	return New(Config{Scenario: s, Settings: settings, WallClock: clocktesting.NewFakePassiveClock(time.Time{})})
}

func TestPlanAndTheEngineAgreeOnEveryGoldenCase(t *testing.T) {
	dirs, err := filepath.Glob(testfiles.InModule(t, "internal/plan/testdata/cases") + "/*")
	testcheck.NoError(t, err)
	compared := 0
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			c, err := clusterFor(t, dir)
			if err != nil {
				t.Skip(err)
			}
			testcheck.Equal(t, "the engine's answer, against plan's", answerOfPlan(t, dir), answerOfEngine(t, c))
			compared++
		})
	}
	if compared < len(dirs)/3 {
		t.Errorf("compared %d of %d cases, want a third or more", compared, len(dirs))
	}
}
