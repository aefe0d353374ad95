package conformance

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/live"
)

var (
	update = flag.Bool("update", false, "record the real programs' outcomes in testdata")
	rounds = flag.Int("shrink", 6, "how many live runs may be spent on shrinking an example that differs")
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func TestTheRecordedOutcomesHold(t *testing.T) {
	for _, s := range []*suite{kueueSuite, autoscalerSuite} {
		recorded := s.readRecord(t)
		for seed := range s.seeds {
			t.Run(fmt.Sprint(s.name, "/", seed), func(t *testing.T) {
				with, e := s.settingsOf(seed/s.perCluster), s.generate(seed)
				want, found := recorded[digest(with, e)]
				if !found {
					t.Fatal("this example has no recorded outcome; run make conformance UPDATE=1")
				}
				if got := s.closestVirtual(t, with, e, want); !slices.Equal(got, want) {
					t.Errorf("\n   real: %s\nvirtual: %s\n%s", want, got, e)
				}
			})
		}
	}
}

func TestRealKueue(t *testing.T) {
	programs := live.Config{Kueue: os.Getenv("KUEUE_BIN"), KueueCRDs: os.Getenv("KUEUE_CRDS")}
	if os.Getenv("CONFORMANCE_SIMULATOR") == "" || programs.Kueue == "" || programs.KueueCRDs == "" {
		t.Skip("run make conformance with KUEUE_BIN set to Kueue's manager, and KUEUE_CRDS to the folder of its CRDs")
	}
	kueueSuite.compareLive(t, programs)
}

func TestRealAutoscaler(t *testing.T) {
	programs := live.Config{Autoscaler: os.Getenv("AUTOSCALER_BIN")}
	if os.Getenv("CONFORMANCE_SIMULATOR") == "" || programs.Autoscaler == "" {
		t.Skip("run make conformance with AUTOSCALER_BIN set to a cluster-autoscaler")
	}
	autoscalerSuite.compareLive(t, programs)
}

// compareLive plays all examples with the real programs, and reports each that the virtual engine plays otherwise.
func (s *suite) compareLive(t *testing.T, programs live.Config) {
	t.Helper()
	for n := range s.seeds / s.perCluster {
		t.Run(fmt.Sprint("cluster", n), func(t *testing.T) {
			t.Parallel()
			with, first := s.settingsOf(n), n*s.perCluster
			examples := make([]example, s.perCluster)
			for i := range examples {
				examples[i] = s.generate(first + i)
			}
			outcomes := s.playLive(t, programs, with, examples)
			for range replays {
				s.replayDiffering(t, programs, with, examples, outcomes)
			}
			if *update {
				s.writeRecord(t, n, examples, outcomes)
			}
			for i, e := range examples {
				if d := s.differenceOf(t, with, e, outcomes[i]); d != nil {
					d = s.shrink(t, programs, with, d)
					t.Errorf("seed %d, with %s\n   real: %s\nvirtual: %s\n%s",
						first+i, with.fields, d.real, d.virtual, d.example)
				}
			}
		})
	}
}

// replays is how often an example that differs is played again. The real programs race with each other, and on a busy
// machine a step can end before they have acted. A difference in their rules shows every time.
const replays = 2

// replayDiffering plays those examples again whose outcomes differ from the virtual engine's, and stores the new ones.
func (s *suite) replayDiffering(
	t *testing.T, programs live.Config, with settings, examples []example, outcomes []outcome,
) {
	t.Helper()
	var indexes []int
	var differing []example
	for i, e := range examples {
		if d := s.differenceOf(t, with, e, outcomes[i]); d != nil {
			t.Logf("playing example %d again\n  first: %s\nclosest: %s", i, d.real, d.virtual)
			indexes, differing = append(indexes, i), append(differing, e)
		}
	}
	if len(differing) == 0 {
		return
	}
	for n, replayed := range s.playLive(t, programs, with, differing) {
		outcomes[indexes[n]] = replayed
	}
}

// difference is an example whose last step has another outcome on the virtual engine.
type difference struct {
	example       example
	real, virtual outcome
}

// differenceOf returns nil if the virtual engine can arrive at an example's real outcome.
func (s *suite) differenceOf(t *testing.T, with settings, e example, want outcome) *difference {
	t.Helper()
	got := s.closestVirtual(t, with, e, want)
	n := got.stepsInCommon(want)
	if n == len(want) {
		return nil
	}
	e.steps = e.steps[:n+1]
	return &difference{e, want[:n+1], got[:n+1]}
}

// shrink drops steps for as long as a difference remains. One live run tries the example without each of its steps.
func (s *suite) shrink(t *testing.T, programs live.Config, with settings, d *difference) *difference {
	t.Helper()
	for range *rounds {
		candidates := d.example.shorterOnes()
		if len(candidates) == 0 {
			break
		}
		shortest := d
		for i, want := range s.playLive(t, programs, with, candidates) {
			found := s.differenceOf(t, with, candidates[i], want)
			if found != nil && len(found.real) < len(shortest.real) {
				shortest = found
			}
		}
		if shortest == d {
			break
		}
		d = shortest
	}
	return d
}

// shorterOnes returns the example without each of its steps but the last, and without any that deletes the same
// objects.
func (e example) shorterOnes() (all []example) {
	for i, dropped := range e.steps[:len(e.steps)-1] {
		shorter := e
		shorter.steps = slices.DeleteFunc(slices.Delete(slices.Clone(e.steps), i, i+1), func(s step) bool {
			return s.deletes && slices.Equal(s.objects, dropped.objects)
		})
		if len(shorter.steps) > 0 {
			all = append(all, shorter)
		}
	}
	return all
}

func TestAShorterExampleDoesNotDeleteWhatItNeverApplies(t *testing.T) {
	a, b := []string{"a"}, []string{"b"}
	var lengths []int
	for _, e := range (example{steps: []step{{false, a}, {false, b}, {true, a}, {true, b}}}).shorterOnes() {
		lengths = append(lengths, len(e.steps))
	}
	testcheck.Equal(t, "steps", []int{2, 2, 3}, lengths)
}
