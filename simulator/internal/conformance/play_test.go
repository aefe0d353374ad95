package conformance

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/virtual"
)

// tieBreaks is how many ways of breaking ties the virtual engine may try, to arrive at an outcome.
const tieBreaks = 300

// engine is either engine's cluster.
type engine interface {
	runner.Cluster
	Run(ctx context.Context, out string, to *recorder.Recorder, steps func(context.Context) error) error
	Stop() error
}

func load(t *testing.T, s settings, examples []example) (*scenario.Scenario, autoscaler.Settings) {
	t.Helper()
	loaded, err := new(scenario.Loader).Load(testfiles.Write(t, filesOf(s, examples)), nil, 0)
	testcheck.NoError(t, err)
	flags, ignored, err := runner.SettingsOf(loaded)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "flags that are not simulated", 0, len(ignored))
	return loaded, flags
}

// play takes a scenario's steps on a cluster, and returns the outcome of each example.
func (s *suite) play(
	t *testing.T, cluster engine, out string, loaded *scenario.Scenario, examples []example,
) []outcome {
	t.Helper()
	outcomes := make([]outcome, len(examples))
	events := recorder.New(io.Discard, loaded.Config, loaded.RunTime)
	err := cluster.Run(t.Context(), out, events, func(ctx context.Context) error {
		if err := cluster.Apply(ctx, loaded.Objects[0]); err != nil {
			return err
		}
		before, err := s.settle(ctx, cluster, events)
		for n := 0; 2*n+1 < len(loaded.Objects) && err == nil; n++ {
			applyErr := errors.Join(cluster.Apply(ctx, loaded.Objects[2*n+1]),
				cluster.Delete(ctx, loaded.Objects[2*n+2]))
			after, settleErr := s.settle(ctx, cluster, events)
			for i, e := range examples {
				if n < len(e.steps) {
					outcomes[i] = append(outcomes[i], after[nameOf(i)].changesSince(before[nameOf(i)]))
				}
			}
			before, err = after, errors.Join(applyErr, settleErr)
		}
		return err
	})
	testcheck.NoError(t, errors.Join(err, cluster.Stop()))
	return outcomes
}

// settle lets a cluster run until it is quiet, and returns what is observed then. It gives up on that after a while,
// since an example that never settles must not hide the others.
func (s *suite) settle(ctx context.Context, cluster engine, events *recorder.Recorder) (map[string]counts, error) {
	began := cluster.Now()
	last, changed := s.observe(events), began
	for cluster.Now().Sub(changed) < s.quiet && cluster.Now().Sub(began) < 40*time.Second+6*s.quiet {
		if err := cluster.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
		seen := s.observe(events)
		if !maps.EqualFunc(seen, last, maps.Equal) || (s.expectsNodes && events.Census().Pending[""] > 0) {
			last, changed = seen, cluster.Now()
		}
	}
	return last, nil
}

// playLive plays examples side by side on a real control plane. programs has the paths of the real programs.
func (s *suite) playLive(t *testing.T, programs live.Config, with settings, examples []example) []outcome {
	t.Helper()
	config := programs
	config.Scenario, config.Settings = load(t, with, examples)
	config.Executable, config.Progress = os.Getenv("CONFORMANCE_SIMULATOR"), io.Discard
	cluster, err := live.New(config)
	testcheck.NoError(t, err)
	out, err := os.MkdirTemp(t.ArtifactDir(), "run")
	testcheck.NoError(t, err)
	return s.play(t, cluster, out, config.Scenario, examples)
}

// closestVirtual plays an example on the virtual engine, and breaks ties in one way after another until it has the
// wanted outcome. Failing that, it returns the outcome that agrees for the most steps.
func (s *suite) closestVirtual(t *testing.T, with settings, e example, want outcome) (closest outcome) {
	t.Helper()
	loaded, flags := load(t, with, []example{e})
	for flags.Seed = 0; flags.Seed < tieBreaks && !slices.Equal(closest, want); flags.Seed++ {
		cluster, err := virtual.New(virtual.Config{Scenario: loaded, Settings: flags, WallClock: clock.RealClock{}})
		testcheck.NoError(t, err)
		got := s.play(t, cluster, "", loaded, []example{e})[0]
		if closest == nil || got.stepsInCommon(want) > closest.stepsInCommon(want) {
			closest = got
		}
	}
	return closest
}
