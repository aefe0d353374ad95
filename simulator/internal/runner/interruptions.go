package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// interruption takes a group's nodes away at random. Each of maxSize places for a node is hit once in a mean lifetime,
// and a hit takes the node that is in that place, if any. Each node's lifetime is then exponential.
type interruption struct {
	*scenario.Interrupt
	places int
	rng    *rand.Rand
	due    time.Time
	// progressed is when a job was last seen to have been submitted or to have ended, and counts is as of then.
	progressed time.Time
	counts     recorder.JobCounts
	// patience is how long the jobs may go on being evicted without that.
	patience time.Duration
}

// startInterruptions carries out step i, which replaces any earlier one for its group.
func (r *Runner) startInterruptions(i int) {
	step := r.Scenario.Steps[i].Interrupt
	groups := r.Scenario.Config.NodeGroups
	group := groups[slices.IndexFunc(groups, func(g builder.NodeGroup) bool { return g.Name == step.Group })]
	in := &interruption{
		Interrupt: step, places: max(group.MaxSize, 1), rng: rand.New(rand.NewPCG(r.Settings.Seed, uint64(i))),
		due: r.Cluster.Now(), progressed: r.Cluster.Now(), patience: 1000 * min(step.MeanLifetime.Duration, never/1000),
	}
	for _, replay := range r.Scenario.Replays {
		for j := 0; replay != nil && j < len(replay.Jobs); j++ {
			in.patience = max(in.patience, 10*min(replay.Jobs[j].Duration, never/10))
		}
	}
	in.scheduleNext()
	r.interruptions = slices.DeleteFunc(r.interruptions, func(other *interruption) bool {
		return other.Group == step.Group
	})
	r.interruptions = append(r.interruptions, in)
}

func (in *interruption) scheduleNext() {
	pause := in.rng.ExpFloat64() * float64(in.MeanLifetime.Duration) / float64(in.places)
	in.due = in.due.Add(time.Duration(min(pause, float64(never))))
}

// nextInterruption returns the one that is due first, or nil.
func (r *Runner) nextInterruption() *interruption {
	if len(r.interruptions) == 0 {
		return nil
	}
	return slices.MinFunc(r.interruptions, func(a, b *interruption) int { return a.due.Compare(b.due) })
}

// interrupt carries out a hit that is due.
func (r *Runner) interrupt(ctx context.Context, in *interruption) error {
	in.scheduleNext()
	group, place := r.Cluster.NodeGroup(in.Group), in.rng.IntN(in.places)
	if place >= group.TargetSize() {
		return nil
	}
	if err := r.checkProgress(in); err != nil {
		return err
	}
	instances := group.Nodes()
	if place >= len(instances) || instances[place].Node == nil || instances[place].State == nodegroup.Deleting {
		return nil
	}
	if err := group.ForceDeleteNodes(ctx, []*corev1.Node{instances[place].Node}); err != nil {
		return err
	}
	r.record(recorder.Preempted{Group: in.Group, Nodes: 1})
	return nil
}

// minEvictions is how often jobs must have been evicted, with none ending, for a run to count as endless.
const minEvictions = 100

// checkProgress fails a run whose jobs lose their nodes again and again, since it might never end.
func (r *Runner) checkProgress(in *interruption) error {
	jobs, now := r.Recorder.JobCounts(), r.Cluster.Now()
	if jobs.Submitted != in.counts.Submitted || jobs.Open != in.counts.Open || !r.isWaitingForJobs {
		in.counts, in.progressed = jobs, now
	}
	if stalled := now.Sub(in.progressed); stalled > in.patience && jobs.Evictions-in.counts.Evictions > minEvictions {
		return fmt.Errorf("no job has ended in %s, while the nodes of group %s last %s; a replay needs a checkpoint",
			report.Duration(stalled.Seconds()), in.Group, in.MeanLifetime.Duration)
	}
	return nil
}
