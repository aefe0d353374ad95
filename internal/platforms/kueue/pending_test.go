package kueue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Grouping the refusals of many shapes is only a shortcut. Whatever it does to the order, it must leave no workload
// waiting that fits.
func TestNoWorkloadThatFitsIsLeftWaiting(t *testing.T) {
	const policies = "cohortName: all, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}"
	manifest := openQueue("a", policies, reservedQuota("8")) + openQueue("b", policies, reservedQuota("4"))
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newScheduler(t, manifest, nil)
		s.options.AssumeReady = true
		s.nodes[clusterQueueIn(s.admission.set, "a")].tree.maxExactBuckets = int(seed % 2 * 1000)
		var present []*Workload
		for step := range 120 {
			now := start.Add(time.Duration(step) * time.Second)
			if i := random.IntN(3*len(present) + 1); i < len(present) {
				s.Remove(present[i])
				present = slices.Delete(present, i, i+1)
			}
			cpu := fmt.Sprint(250*(1+random.IntN(20)), "m")
			outcomes, _ := submit(s, now, job([]string{"a", "b"}[random.IntN(2)], cpu, withPriority(random.Int32N(3))))
			present = append(present, outcomes[0].Workload)
			for _, w := range present {
				if w.Queue == nil && s.assignFlavors(w, 1, true).mode == modeFit {
					t.Fatalf("seed %d, step %d: workload %d fits and waits", seed, step, w.Serial)
				}
			}
		}
	}
}
