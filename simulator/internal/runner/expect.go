package runner

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// defaultWithin is how long an expect step waits if it does not set within.
const defaultWithin = time.Minute

// clause is one count of an expectation: the wanted range, the observed number, and what is counted.
type clause struct {
	want *scenario.Count
	seen int
	noun string
}

// clauses pairs each count that an expectation sets with its current value in the census.
func clauses(e *scenario.Expect, c recorder.Census) []clause {
	in := func(place string) string {
		if place == "" {
			return ""
		}
		return " in " + place
	}
	return slices.DeleteFunc([]clause{
		{e.Nodes, c.Ready[e.Group], "Ready nodes" + in(e.Group)},
		{e.Running, c.Running[e.Namespace], "running pods" + in(e.Namespace)},
		{e.Pending, c.Pending[e.Namespace], "pending pods" + in(e.Namespace)},
		{e.Succeeded, c.Succeeded[e.Namespace], "succeeded pods" + in(e.Namespace)},
	}, func(c clause) bool { return c.want == nil })
}

// joinClauses returns a text such as "2 Ready nodes, 3 running pods", with each number formatted by count.
func joinClauses(all []clause, count func(clause) string) string {
	parts := make([]string, len(all))
	for i, c := range all {
		parts[i] = count(c) + " " + c.noun
	}
	return strings.Join(parts, ", ")
}

func describeExpectation(e *scenario.Expect) string {
	return joinClauses(clauses(e, recorder.Census{}), func(c clause) string { return c.want.String() })
}

// expect waits until an expectation comes true, and then for step.For. It fails if the expectation is not true within
// step.Within, or turns false again before step.For has passed.
func (r *Runner) expect(ctx context.Context, step *scenario.Step) error {
	within := defaultWithin
	var hold time.Duration
	if step.Within != nil {
		within = step.Within.Duration
	}
	if step.For != nil {
		hold = step.For.Duration
	}
	var cameTrue time.Time
	began := r.Cluster.Now()
	for {
		now := r.Cluster.Now()
		all := clauses(step.Expect, r.Recorder.Census())
		holds := !slices.ContainsFunc(all, func(c clause) bool { return !c.want.Holds(c.seen) })
		seen := joinClauses(all, func(c clause) string { return strconv.Itoa(c.seen) })
		if holds && cameTrue.IsZero() {
			cameTrue = now
		}
		switch {
		case holds && now.Sub(cameTrue) >= hold:
			r.progressf("  ok: %s", seen)
			return nil
		case !holds && !cameTrue.IsZero():
			held := now.Sub(cameTrue).Round(time.Second / 10)
			return fmt.Errorf("wanted %s for %s, but after %s saw %s",
				describeExpectation(step.Expect), hold, held, seen)
		case !holds && now.Sub(began) >= within:
			return fmt.Errorf("wanted %s within %s, but saw %s", describeExpectation(step.Expect), within, seen)
		}
		until := began.Add(within)
		if holds {
			until = cameTrue.Add(hold)
		}
		if err := r.await(ctx, until); err != nil {
			return err
		}
	}
}
