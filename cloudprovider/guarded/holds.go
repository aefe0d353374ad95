package guarded

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/quotamark/quotamark/internal/ledger"
)

// calls is the state of this process's calls that grow one group.
type calls struct {
	inFlight int
	// ended is when the last one returned.
	ended time.Time
	// failedHold is the ID of the hold whose call returned an error, if any did.
	failedHold string
}

// Sync takes over the holds of a new version of the ledger. A held group that is unknown is added from its hold.
func (inv *inventory) Sync(l *ledger.Ledger) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.holds = maps.Clone(inv.unwritten)
	for _, hold := range l.Holds {
		if hold.Size >= inv.unwritten[hold.Group].Size {
			inv.holds[hold.Group] = hold
			delete(inv.unwritten, hold.Group)
		}
		if g := inv.groupNamed(hold.Group); g.spec == nil {
			g.setSpec(inv.config.specOfHold(&hold))
			g.missingSince = hold.Time
		}
	}
}

// keepUnwritten charges a hold that could not be written to the ledger.
func (inv *inventory) keepUnwritten(hold ledger.Hold) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.holds[hold.Group] = hold
	inv.unwritten[hold.Group] = hold
}

// forgetUnwritten drops those of the holds with some IDs that only this process has.
func (inv *inventory) forgetUnwritten(ids sets.Set[string]) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for group, hold := range inv.unwritten {
		if ids.Has(hold.ID) {
			delete(inv.unwritten, group)
			delete(inv.holds, group)
		}
	}
}

// heldOf returns what a group's hold adds to it. The caller must hold inv.mu.
func (inv *inventory) heldOf(id string) held {
	hold := inv.holds[id]
	own := inv.calls[id]
	return held{size: hold.Size, time: hold.Time, hasFailed: own != nil && own.failedHold == hold.ID}
}

// newHold returns the hold for delta more nodes than a group is charged for now.
func (inv *inventory) newHold(id string, delta int) ledger.Hold {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	hold := ledger.Hold{ID: string(uuid.NewUUID()), Group: id, Size: delta, Target: delta}
	hold.Time = inv.config.Cluster.Clock.Now().UTC()
	if g := inv.byID[id]; g != nil {
		hold.Size += max(g.observedSize(), inv.holds[id].Size)
		hold.Target += max(g.target, inv.holds[id].Target)
		hold.Tenant = g.spec.Tenant
		hold.Resources = g.spec.Resources
		hold.Labels = g.spec.Labels
		hold.Devices = cmp.Or(g.spec.Devices, summarize(g.spec.UpstreamSlices()))
		hold.Price = g.spec.Price
	}
	return hold
}

// startCall notes that the call for a hold has begun, and returns the function to call with its result.
func (inv *inventory) startCall(hold *ledger.Hold) (finish func(error)) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.calls[hold.Group] == nil {
		inv.calls[hold.Group] = &calls{}
	}
	own := inv.calls[hold.Group]
	own.inFlight++
	own.failedHold = ""
	return func(err error) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		own.inFlight--
		own.ended = inv.config.Cluster.Clock.Now()
		if err != nil {
			own.failedHold = hold.ID
		}
	}
}

// openHolds returns the holds of the ledger that was last read.
func (inv *inventory) openHolds() []ledger.Hold {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return slices.Collect(maps.Values(inv.holds))
}

// endedHolds returns the IDs of those holds that a read of the provider has ended. The read began at readAt, after the
// holds were written: an older answer could show a size that has since shrunk.
//
// A hold ends once both the target size and the instances show its target, since a target alone may dip again. It also
// ends once it is older than the timeout, if the group could be read and no call for it has been under way that long.
func (inv *inventory) endedHolds(holds []ledger.Hold, readAt time.Time) sets.Set[string] {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	isOld := func(t time.Time) bool { return readAt.Sub(t) >= inv.config.HoldTimeout }
	maps.DeleteFunc(inv.calls, func(_ string, own *calls) bool { return own.inFlight == 0 && isOld(own.ended) })
	ended := sets.New[string]()
	for _, hold := range holds {
		g := inv.byID[hold.Group]
		if g == nil || g.err != nil {
			continue
		}
		isSeen := g.missingSince.IsZero() && min(g.target, g.activeInstances()) >= hold.Target
		if isSeen || (isOld(hold.Time) && inv.calls[hold.Group] == nil) {
			ended.Insert(hold.ID)
		}
	}
	return ended
}

// heldNodes counts, for every group, the nodes that its hold charges and the provider does not show.
func (inv *inventory) heldNodes() map[string]int {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	counts := make(map[string]int, len(inv.byID))
	for id, g := range inv.byID {
		counts[id] = max(inv.holds[id].Size-g.observedSize(), 0)
	}
	return counts
}
