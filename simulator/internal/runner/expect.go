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

const defaultWithin = time.Minute

// clause is one count of an expectation.
type clause struct {
	want *scenario.Count
	seen int
	noun string
}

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

func phrase(all []clause, count func(clause) string) string {
	parts := make([]string, len(all))
	for i, c := range all {
		parts[i] = count(c) + " " + c.noun
	}
	return strings.Join(parts, ", ")
}

func wanted(e *scenario.Expect) string {
	return phrase(clauses(e, recorder.Census{}), func(c clause) string { return c.want.String() })
}

// expect waits until an expectation comes true, and then until it has stayed so.
func (r *Runner) expect(ctx context.Context, step *scenario.Step) error {
	within, hold := defaultWithin, time.Duration(0)
	if step.Within != nil {
		within = step.Within.Duration
	}
	if step.For != nil {
		hold = step.For.Duration
	}
	var cameTrue time.Time
	for began := r.Cluster.Now(); ; {
		now, all := r.Cluster.Now(), clauses(step.Expect, r.Recorder.Census())
		holds := !slices.ContainsFunc(all, func(c clause) bool { return !c.want.Holds(c.seen) })
		seen := phrase(all, func(c clause) string { return strconv.Itoa(c.seen) })
		if holds && cameTrue.IsZero() {
			cameTrue = now
		}
		switch {
		case holds && now.Sub(cameTrue) >= hold:
			r.say("  ok: %s", seen)
			return nil
		case !holds && !cameTrue.IsZero():
			held := now.Sub(cameTrue).Round(time.Second / 10)
			return fmt.Errorf("wanted %s for %s, but after %s saw %s", wanted(step.Expect), hold, held, seen)
		case !holds && now.Sub(began) >= within:
			return fmt.Errorf("wanted %s within %s, but saw %s", wanted(step.Expect), within, seen)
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
