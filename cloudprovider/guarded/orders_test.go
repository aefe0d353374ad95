package guarded_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

// exploration takes random steps with two replicas that both believe that they lead.
type exploration struct {
	*world
	rng      *rand.Rand
	replicas [2]replica
	limit    int
	// late holds the orders whose calls have timed out, and that the cloud has yet to carry out.
	late     []func()
	isHidden bool
	// calls counts the calls that are under way, during which the steps go on.
	calls int
	log   []string
}

func TestNoOrderOfFaultsPassesALimitOrLeaksAHold(t *testing.T) {
	for seed := range uint64(240) {
		e := &exploration{world: newWorld(t, allWays[seed%4]), rng: rand.New(rand.NewPCG(seed, 0)), limit: 5}
		if seed%8 >= 4 {
			e.limit = 4
			limits := corev1.ResourceList{nodegroup.Nodes: resource.MustParse("4")}
			e.config.Budgets = []nodegroup.Budget{{Name: "nodes", Limits: limits}}
		}
		e.replicas = [2]replica{e.start(), e.start()}
		e.log = []string{fmt.Sprint("seed ", seed)}
		for range 40 {
			e.step()
		}

		e.hide(false)
		e.passTimeout()
		// The first Refresh learns of the other replica's holds, and the second ends them.
		e.replicas[0].refresh()
		e.replicas[0].refresh()
		testcheck.Equal(t, e.history()+"holds at the end", 0, e.holds())
		for e.replicas[0].increase("a-east", 1) == nil && e.cloud.Machines() <= e.limit {
			e.log = append(e.log, "fill")
		}
		testcheck.Equal(t, e.history()+"machines at the end", e.limit, e.cloud.Machines())
		if t.Failed() {
			return
		}
	}
}

func (e *exploration) history() string { return strings.Join(e.log, "\n") + "\n" }

func (e *exploration) step() {
	i, group := e.rng.IntN(2), []string{"a-east", "a-west"}[e.rng.IntN(2)]
	steps := []struct {
		name string
		take func()
	}{
		{"refresh", e.replicas[i].refresh},
		{"refresh", e.replicas[i].refresh},
		{"increase", func() { e.call(i, group, func(order func()) error { order(); return nil }) }},
		{"time out", func() {
			e.call(i, group, func(order func()) error {
				e.late = append(e.late, order)
				return context.DeadlineExceeded
			})
		}},
		{"crash before the call", func() {
			e.call(i, group, func(func()) error { return errBroken })
			e.hide(false)
			e.replicas[i] = e.start()
		}},
		{"carry out late orders", e.carryOutLateOrders},
		{"catch up", e.cloud.CatchUp},
		{"boot", e.cloud.Boot},
		{"remove", func() { e.cloud.Remove(group) }},
		{"hide or show a-west", func() { e.hide(!e.isHidden) }},
		{"pass the timeout", e.passTimeout},
	}
	step := steps[e.rng.IntN(len(steps))]
	e.log = append(e.log, fmt.Sprint(strings.Repeat("  ", e.calls), step.name, ", replica ", i, ", ", group))
	step.take()
	if got := e.cloud.Machines(); got > e.limit {
		e.t.Fatalf("%sgot %d machines, want at most %d", e.history(), got, e.limit)
	}
}

// call asks for some nodes. If they are approved, a few more steps come between the hold and the cloud's answer.
func (e *exploration) call(i int, group string, answer func(order func()) error) {
	delta := 1 + e.rng.IntN(3)
	_ = e.replicas[i].IncreaseSize(e.t.Context(), group, delta, func(context.Context) error {
		e.calls++
		e.log = append(e.log, fmt.Sprint(strings.Repeat("  ", e.calls), "approved ", delta))
		for range e.rng.IntN(3) {
			e.step()
		}
		e.calls--
		return answer(func() { e.cloud.Order(group, delta) })
	})
}

func (e *exploration) carryOutLateOrders() {
	for _, order := range e.late {
		order()
	}
	e.late = nil
}

// hide takes a-west off the cloud's list, or puts it back. A replica can charge an unlisted group only for what it has
// seen of it, so both first refresh.
func (e *exploration) hide(isHidden bool) {
	if isHidden {
		e.replicas[0].refresh()
		e.replicas[1].refresh()
	}
	e.isHidden = isHidden
	e.cloud.Hide("a-west", isHidden)
}

// passTimeout moves the clock past the holds' timeout. The promise assumes that by then every call has ended, and the
// provider shows what was ordered.
func (e *exploration) passTimeout() {
	if e.calls > 0 {
		return
	}
	e.hide(false)
	e.carryOutLateOrders()
	e.cloud.Boot()
	e.cloud.CatchUp()
	e.cluster.Clock.Step(guarded.DefaultHoldTimeout)
}
