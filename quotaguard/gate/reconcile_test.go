package gate

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

func TestAReleasedNodeIsChargedUntilItHasGone(t *testing.T) {
	f := tenant(t)
	f.grant(5)
	testcheck.NoError(t, f.carryOut())
	f.release(2)
	f.cluster.Fail(fake.DeleteNode, errors.New("broken"))
	testfiles.WantError(t, f.carryOut(), "broken")
	testcheck.Equal(t, "instances", states{nodegroup.Running: 3, nodegroup.Deleting: 2}, f.states())
	f.wantFit(0, quotaguard.Ceiling)

	f.cluster.Fail(fake.DeleteNode, nil)
	testcheck.NoError(t, f.carryOut())
	f.wantFit(2, quotaguard.Ceiling)
}

func TestARemovalCatchesALateCreationForAMinute(t *testing.T) {
	f := tenant(t)
	f.grant(1)
	name := f.Instances(f.group())[0].Name
	f.release(1)
	testcheck.NoError(t, f.carryOut())

	f.cluster.Clock.Step(removalTTL - time.Second)
	f.cluster.SetNode(f.group().Template(name))
	testcheck.NoError(t, f.carryOut())
	testcheck.Equal(t, "Nodes", 0, len(f.cluster.Nodes()))
	testcheck.Equal(t, "removals", 1, len(f.book().Removals))

	f.cluster.Clock.Step(removalTTL + time.Second)
	testcheck.NoError(t, f.carryOut())
	testcheck.Equal(t, "removals after a quiet minute", nil, f.book().Removals)
}

func TestALargeCancellationNeedsNoCallForEachNode(t *testing.T) {
	cluster, group := fake.New(), fake.Group("g", "")
	group.MaxSize = 100_000
	f := start(t, cluster, group)
	testcheck.Equal(t, "headroom", maxInstances, f.refresh().Groups[0].Headroom)
	f.wantFit(maxInstances, quotaguard.MaxSize)
	f.grant(2 * manyRemovals)
	f.release(2 * manyRemovals)
	cluster.Fail(fake.DeleteNode, errors.New("called for a node that was never made"))
	testcheck.NoError(t, f.carryOut())
	testcheck.Equal(t, "instances", nil, f.states())
}

func TestOnlyALastingFailureShowsOnTheInstances(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("over the host's quota"))
	for name, c := range map[string]struct {
		err            error
		tries          int
		outOfResources bool
	}{
		"a timeout, when it repeats": {errors.New("timeout"), maxRetries, false},
		"a refusal, at once":         {forbidden, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := tenant(t)
			f.grant(1)
			f.cluster.Fail(fake.CreateNode, c.err)
			failure := func() *nodegroup.Failure { return f.Instances(f.group())[0].Failure }
			for range c.tries {
				testcheck.Equal(t, "the failure before its time", nil, failure())
				testcheck.Is(t, "a try", c.err, f.carryOut())
				// The group is backed off, so this makes no new attempt.
				testcheck.NoError(t, f.carryOut())
				f.cluster.Clock.Step(maxRetries * period)
			}
			want := &nodegroup.Failure{Code: "CreateFailed", Message: c.err.Error(), OutOfResources: c.outOfResources}
			testcheck.Equal(t, "the failure", want, failure())

			f.cluster.Fail(fake.CreateNode, nil)
			testcheck.NoError(t, f.carryOut())
			testcheck.Equal(t, "instances in the end", states{nodegroup.Running: 1}, f.states())
		})
	}
}

func TestAnOpenGrantIsCancelledIfItsGroupChanges(t *testing.T) {
	for name, change := range map[string]func(*nodegroup.Spec){
		"its node":   func(g *nodegroup.Spec) { g.Resources = fake.Cores(10) },
		"its tenant": func(g *nodegroup.Spec) { g.Tenant.Namespace = "b" },
		"its name":   func(g *nodegroup.Spec) { g.Name = "renamed" },
	} {
		restart := func(t *testing.T) *fixture {
			before, group := tenant(t), fake.Group("g", "a")
			before.cluster.SetQuota("b", 20)
			before.grant(5)
			change(group)
			return start(t, before.cluster, group)
		}
		t.Run(name+", by the leader", func(t *testing.T) {
			f := restart(t)
			testcheck.NoError(t, f.carryOut())
			testcheck.Equal(t, "Nodes and open grants", [2]int{}, [2]int{len(f.cluster.Nodes()), len(f.book().Grants)})
		})
		t.Run(name+", by the grant that may spend its budget", func(t *testing.T) {
			f := restart(t)
			f.grant(1)
			testcheck.Equal(t, "open grants", 1, len(f.book().Grants))
		})
	}
}

func TestAGrantThatDoesNotSayWhatItWasForIsCheckedAgain(t *testing.T) {
	f := tenant(t)
	book := f.book()
	book.Grants = []ledger.Grant{{Group: "g", Count: 8, Names: ledger.NewNames("g", 8), Time: f.clock.Now()}}
	testcheck.NoError(t, f.Gate.cluster.Ledger.Write(t.Context(), book))

	f.cluster.Fail(fake.ReadQuotas, errors.New("broken"))
	testfiles.WantError(t, f.carryOut(), "cannot check a grant of group g again")
	testcheck.Equal(t, "Nodes while it cannot be checked", 0, len(f.cluster.Nodes()))
	f.cluster.Fail(fake.ReadQuotas, nil)
	testcheck.NoError(t, f.carryOut())
	testcheck.Equal(t, "Nodes", 5, len(f.cluster.Nodes()))
}

func TestRunWakesForAGrant(t *testing.T) {
	f := tenant(t)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	defer running.Wait()
	defer cancel()
	// The clock stands still, so only the grant can wake Run.
	f.grant(2)
	testcheck.Eventually(t, "Nodes", 2, func() int { return len(f.cluster.Nodes()) })
	registered, err := f.Registered(ctx)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "registered Nodes", 2, len(registered))
}

func TestANodeIsMadeOnceItHasBootedEvenAcrossARestart(t *testing.T) {
	cluster, group := fake.New(), fake.Group("g", "a")
	cluster.SetQuota("a", 20)
	group.BootTime = 20 * time.Minute
	start(t, cluster, group).grant(2)

	cluster.Clock.Step(group.BootTime - period/4)
	f := start(t, cluster, group)
	testcheck.NoError(t, f.carryOut())
	testcheck.Equal(t, "instances while they boot", states{nodegroup.Creating: 2}, f.states())
	testcheck.Equal(t, "the time to the next pass", period/4, f.fleet.untilDue(period))
	f.wantFit(3, quotaguard.Ceiling)

	cluster.Clock.Step(period / 4)
	testcheck.NoError(t, f.carryOut())
	testcheck.Equal(t, "instances", states{nodegroup.Running: 2}, f.states())
}

func TestOnlyTheNodesThatAreGrantedInAStockOutFail(t *testing.T) {
	f := tenant(t)
	f.grant(1)
	testcheck.NoError(t, f.update(t.Context(), func(book *ledger.Ledger) (bool, error) {
		book.AddStockOut("g", f.clock.Now().Add(time.Minute))
		return true, nil
	}, nil))
	f.grant(2)
	f.cluster.Clock.Step(time.Minute)
	f.grant(1)
	testcheck.NoError(t, f.carryOut())
	failed := 0
	for _, instance := range f.Instances(f.group()) {
		if instance.Failure != nil && instance.Failure.OutOfResources {
			failed++
		}
	}
	testcheck.Equal(t, "Nodes and failed instances", [2]int{2, 2}, [2]int{len(f.cluster.Nodes()), failed})
}
