package quotaguard

import (
	"cmp"
	"sync"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
)

// minSizeForGoroutine is the number of nodes and pending pods from which a second goroutine saves more than it costs.
const minSizeForGoroutine = 200

// input is a Snapshot with its flags parsed, and its pods and devices indexed.
type input struct {
	*Snapshot
	options    *caoptions.Options
	pods       *podIndex
	devices    *dra.Index
	daemonSets *placement.DaemonSets
	// unreadable is the snapshot's error, or else the reason why its flags do not parse.
	unreadable error
}

func parseInput(s *Snapshot) *input {
	if s.tracker != nil {
		return s.tracker.inputOf(s)
	}
	options, err := s.state.parseFlags(s.AutoscalerFlags)
	return &input{
		Snapshot:   s,
		options:    options,
		pods:       s.statePods.with(s.Pods, nil),
		devices:    s.state.indexDevices(s),
		daemonSets: placement.NewDaemonSets(s.DaemonSets, options.ForceDaemonSets),
		unreadable: cmp.Or(s.Unreadable, err),
	}
}

// measurement holds the result of each phase for one Snapshot.
type measurement struct {
	input      *input
	tenancy    *tenancy
	inventory  *inventory
	footprints *footprints
	ceilings   *ceilings
	samples    *samples
	// demand runs the phases of the demand rule on its first call. They are the expensive ones, and a cluster whose
	// groups are all dedicated may never need them.
	demand func() *demand
}

// measure runs the phases of the ceiling rule. If expectDemand is set, it also starts on the demand rule.
func measure(s *Snapshot, expectDemand bool) *measurement {
	in := parseInput(s)
	t := newTenancy(s)
	nodes := listNodes(s, t)
	expectDemand = expectDemand && t.limitsPods && s.tracker == nil

	nodeSamples := sync.OnceValue(func() *samples { return pickSamples(in, nodes) })
	room := sync.OnceValue(func() *capacity { return findCapacity(in, nodes, nodeSamples()) })
	pending := sync.OnceValue(func() *pendingPods { return collectPending(in, t, room()) })
	preparePlacement := func() {
		nodeSamples()
		if expectDemand {
			pending()
		}
	}
	// Placement needs no footprints, so a large cluster has the two worked out at the same time.
	var background sync.WaitGroup
	if len(nodes.all)+len(in.pods.unbound) >= minSizeForGoroutine {
		background.Go(preparePlacement)
	}
	charged := chargeFootprints(in, t, nodes)
	quotaAdmission := sync.OnceValue(func() *admission { return newAdmission(in, t, charged) })
	if expectDemand {
		quotaAdmission()
	}
	background.Wait()

	m := &measurement{
		input:      in,
		tenancy:    t,
		inventory:  nodes,
		footprints: charged,
		ceilings:   applyCeilings(in, t, nodes, charged),
		samples:    nodeSamples(),
	}
	m.demand = sync.OnceValue(func() *demand { return newDemand(m, room(), pending(), quotaAdmission()) })
	return m
}
