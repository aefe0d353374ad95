package guarded

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Call passes one call of cluster-autoscaler on to the upstream provider.
type Call func(context.Context) error

// approval is a scale-up that may be passed on. Its hold is nil if none was needed, or the gate has failed.
type approval struct {
	delta int
	hold  *ledger.Hold
}

// IncreaseSize decides on delta more nodes for a group. If they fit, it writes a hold, makes the call once, and returns
// the call's own error. If they do not, it returns a *quotaguard.RefusalError, and does not make the call.
func (g *Guard) IncreaseSize(ctx context.Context, id string, delta int, call Call) error {
	return g.AtomicIncreaseSize(ctx, id, delta, call, nil)
}

// AtomicIncreaseSize is like IncreaseSize, for a call that returns notImplemented if the provider lacks it.
// Cluster-autoscaler then makes the plain call for the same nodes, which uses the same hold.
func (g *Guard) AtomicIncreaseSize(ctx context.Context, id string, delta int, call Call, notImplemented error) error {
	approved, err := g.approve(ctx, id, delta)
	if err != nil {
		return err
	}
	err = g.callOnce(ctx, approved.hold, call)
	if notImplemented != nil && errors.Is(err, notImplemented) {
		g.unspent.Store(id, approved)
	}
	return err
}

// approve decides on a scale-up, and tells the observers.
func (g *Guard) approve(ctx context.Context, id string, delta int) (approval, error) {
	if unspent, found := g.unspent.LoadAndDelete(id); found && unspent.(approval).delta == delta {
		return unspent.(approval), nil
	}
	// The provider rejects a delta that is not positive in its own words. A quota may have appeared since the last
	// Refresh, so the absence of limits is checked against the API server.
	if delta <= 0 || (g.published.Load() == nil && !g.mayLimit(ctx, g.config.Cluster.Quotas.Read)) {
		return approval{delta: delta}, nil
	}
	hold, err := g.writeHold(ctx, id, delta)
	if err != nil && g.passesDespite(err) {
		klog.FromContext(ctx).Error(err, "Deciding on a scale-up without the ledger", "group", id, "nodes", delta)
		hold, err = g.holdInMemory(ctx, id, delta)
	}
	if err != nil && g.passesDespite(err) {
		err = nil
	}
	g.config.Observers.Decided(ctx, id, delta, err)
	return approval{delta, hold}, err
}

// passesDespite reports whether a scale-up may be passed on although the gate has failed with err.
func (g *Guard) passesDespite(err error) bool {
	_, isRefusal := errors.AsType[*quotaguard.RefusalError](err)
	isFailure := !isRefusal && !errors.Is(err, gate.ErrNotLeader)
	return g.config.Options.Observe || (g.config.Options.IgnoreFailures && isFailure)
}

// writeHold applies the rules to a scale-up and, if it fits, writes its hold.
func (g *Guard) writeHold(ctx context.Context, id string, delta int) (*ledger.Hold, error) {
	ctx, cancel := withShare(ctx, 0.5)
	defer cancel()
	// The gate must know the group to tell which others share its limits.
	if !g.inventory.isListed(id) {
		if err := g.inventory.read(ctx, func(string) depth { return skip }); err != nil {
			return nil, err
		}
	}
	var hold ledger.Hold
	err := g.gate.Approve(ctx, &nodegroup.Spec{Name: id}, delta, func(l *ledger.Ledger, approval *quotaguard.Approval) {
		// A reservation needs a taint on the Node and a toleration on the pod, and neither is the guard's to add.
		approval.Reserve = false
		hold = g.inventory.newHold(id, delta)
		l.SetHold(hold)
	})
	if err != nil {
		return nil, err
	}
	return &hold, nil
}

// holdInMemory is like writeHold, with the holds that were last read. Only this process knows of the new one.
func (g *Guard) holdInMemory(ctx context.Context, id string, delta int) (hold *ledger.Hold, _ error) {
	ctx, cancel := withShare(ctx, 0.5)
	defer cancel()
	err := g.gate.ApproveWithoutLedger(ctx, &nodegroup.Spec{Name: id}, delta, func(approval *quotaguard.Approval) {
		approval.Reserve = false
		hold = new(g.inventory.newHold(id, delta))
		g.inventory.keepUnwritten(*hold)
	})
	return hold, err
}

// callOnce makes the call for a hold, which may be nil. The hold stays whatever the call returns, because an error or a
// timeout does not prove that nothing was ordered.
func (g *Guard) callOnce(ctx context.Context, hold *ledger.Hold, call Call) error {
	if hold == nil {
		return call(ctx)
	}
	// A process that was suspended must not order nodes whose hold another replica is about to end.
	age := g.config.Cluster.Clock.Since(hold.Time)
	if age > g.config.HoldTimeout/2 && !g.config.Options.Observe {
		return fmt.Errorf("the hold for group %s is already %s old, so its nodes are not ordered", hold.Group, age)
	}
	finish := g.inventory.startCall(hold)
	err := call(ctx)
	finish(err)
	return err
}
