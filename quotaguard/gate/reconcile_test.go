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
	"github.com/quotamark/quotamark/quotaguard/gate/internal/fleet"
)

func TestAReleasedNodeIsChargedUntilItHasGone(t *testing.T) {
	f := tenant(t)
	f.grant(5)
	testcheck.NoError(t, f.reconcileAll())
	f.release(2)
	f.cluster.Fail(fake.DeleteNode, errors.New("broken"))
	testfiles.WantError(t, f.reconcileAll(), "broken")
	testcheck.Equal(t, "instances", states{nodegroup.Running: 3, nodegroup.Deleting: 2}, f.states())
	f.wantFit(0, quotaguard.Ceiling)

	f.cluster.Fail(fake.DeleteNode, nil)
	testcheck.NoError(t, f.reconcileAll())
	f.wantFit(2, quotaguard.Ceiling)
}

func TestARemovalCatchesALateCreationForAMinute(t *testing.T) {
	f := tenant(t)
	f.grant(1)
	name := f.Instances(f.group())[0].Name
	f.release(1)
	testcheck.NoError(t, f.reconcileAll())

	f.cluster.Clock.Step(fleet.RemovalTTL - time.Second)
	f.cluster.SetNode(f.group().Template(name))
	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "Nodes", 0, len(f.cluster.Nodes()))
	testcheck.Equal(t, "removals", 1, len(f.ledger().Removals))

	f.cluster.Clock.Step(fleet.RemovalTTL + time.Second)
	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "removals after a quiet minute", nil, f.ledger().Removals)
}

func TestALargeCancellationNeedsNoCallForEachNode(t *testing.T) {
	cluster, group := fake.New(), fake.Group("g", "")
	group.MaxSize = 100_000
	f := start(t, cluster, group)
	testcheck.Equal(t, "headroom", 30_000, f.refresh().Groups[0].Headroom)
	f.wantFit(30_000, quotaguard.MaxSize)
	f.grant(2 * fleet.ManyRemovals)
	f.release(2 * fleet.ManyRemovals)
	cluster.Fail(fake.DeleteNode, errors.New("called for a node that was never created"))
	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "instances", nil, f.states())
}

func TestOnlyALastingFailureShowsOnTheInstances(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("over the host's quota"))
	for name, c := range map[string]struct {
		err            error
		tries          int
		outOfResources bool
	}{
		"a timeout, when it repeats": {errors.New("timeout"), fleet.MaxRetries, false},
		"a refusal, at once":         {forbidden, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := tenant(t)
			f.grant(1)
			f.cluster.Fail(fake.CreateNode, c.err)
			failure := func() *nodegroup.Failure { return f.Instances(f.group())[0].Failure }
			for range c.tries {
				testcheck.Equal(t, "the failure before its time", nil, failure())
				testcheck.Is(t, "a try", c.err, f.reconcileAll())
				// The group is backed off, so this makes no new attempt.
				testcheck.NoError(t, f.reconcileAll())
				f.cluster.Clock.Step(fleet.MaxRetries * fleet.Period)
			}
			want := &nodegroup.Failure{Code: "CreateFailed", Message: c.err.Error(), OutOfResources: c.outOfResources}
			testcheck.Equal(t, "the failure", want, failure())

			f.cluster.Fail(fake.CreateNode, nil)
			testcheck.NoError(t, f.reconcileAll())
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
			testcheck.NoError(t, f.reconcileAll())
			testcheck.Equal(t, "Nodes and open grants", [2]int{}, [2]int{
				len(f.cluster.Nodes()), len(f.ledger().Grants),
			})
		})
		t.Run(name+", by the grant that may spend its quota", func(t *testing.T) {
			f := restart(t)
			f.grant(1)
			testcheck.Equal(t, "open grants", 1, len(f.ledger().Grants))
		})
	}
}

func TestAGrantThatDoesNotSayWhatItWasForIsCheckedAgain(t *testing.T) {
	f := tenant(t)
	l := f.ledger()
	l.Grants = []ledger.Grant{{Group: "g", Count: 8, Names: ledger.NewNames("g", 8), Time: f.cluster.Clock.Now()}}
	testcheck.NoError(t, f.guard.cluster.Ledger.Write(t.Context(), l))

	f.cluster.Fail(fake.ReadQuotas, errors.New("broken"))
	testfiles.WantError(t, f.reconcileAll(), "cannot check a grant of group g again")
	testcheck.Equal(t, "Nodes while it cannot be checked", 0, len(f.cluster.Nodes()))
	f.cluster.Fail(fake.ReadQuotas, nil)
	testcheck.NoError(t, f.reconcileAll())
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

func TestANodeIsCreatedOnceItHasBootedEvenAcrossARestart(t *testing.T) {
	cluster, group := fake.New(), fake.Group("g", "a")
	cluster.SetQuota("a", 20)
	group.BootTime = 20 * time.Minute
	start(t, cluster, group).grant(2)

	cluster.Clock.Step(group.BootTime - fleet.Period/4)
	f := start(t, cluster, group)
	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "instances while they boot", states{nodegroup.Creating: 2}, f.states())
	f.wantFit(3, quotaguard.Ceiling)

	cluster.Clock.Step(fleet.Period / 4)
	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "instances", states{nodegroup.Running: 2}, f.states())
}

func TestOnlyTheNodesThatAreGrantedInAStockOutFail(t *testing.T) {
	f := tenant(t)
	f.grant(1)
	_, err := f.guard.Update(t.Context(), func(l *ledger.Ledger) (bool, error) {
		l.AddStockOut("g", f.cluster.Clock.Now().Add(time.Minute))
		return true, nil
	})
	testcheck.NoError(t, err)
	f.grant(2)
	f.cluster.Clock.Step(time.Minute)
	f.grant(1)
	testcheck.NoError(t, f.reconcileAll())
	failed := 0
	for _, instance := range f.Instances(f.group()) {
		if instance.Failure != nil && instance.Failure.OutOfResources {
			failed++
		}
	}
	testcheck.Equal(t, "Nodes and failed instances", [2]int{2, 2}, [2]int{len(f.cluster.Nodes()), failed})
}
