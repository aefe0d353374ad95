package guarded

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// inventory implements gate.Inventory for real nodes. It joins what the provider last said with the ledger's holds and
// the cluster's Nodes. It is safe for concurrent use.
type inventory struct {
	config *Config
	// reading has room for one reader of the provider, so that an older answer never replaces a newer one.
	reading chan struct{}

	// mu guards the fields below.
	mu sync.Mutex
	// groups is in the order in which they were first seen.
	groups []*knownGroup
	byID   map[string]*knownGroup
	// refreshErr and listErr are the errors of the provider's last Refresh, and of the last attempt to list its groups.
	refreshErr, listErr error
	// wasRead is set once the groups have been listed.
	wasRead bool
	// holds has the newest of each group, and unwritten those that the ledger lacks because it was down.
	holds, unwritten map[string]ledger.Hold
	calls            map[string]*calls
}

func newInventory(config *Config) *inventory {
	return &inventory{
		config: config, reading: make(chan struct{}, 1), byID: map[string]*knownGroup{}, calls: map[string]*calls{},
		holds: map[string]ledger.Hold{}, unwritten: map[string]ledger.Hold{},
	}
}

// read asks the provider about its groups: a new one in full, and a known one as deeply as depthOf says. An error stays
// with the groups that it affects. It is returned only if nothing could be read.
func (inv *inventory) read(ctx context.Context, depthOf func(id string) depth) error {
	select {
	case inv.reading <- struct{}{}:
		defer func() { <-inv.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ids, seen, err := inv.config.observeAll(ctx, func(id string) depth {
		if !inv.isListed(id) {
			return everything
		}
		return depthOf(id)
	}, inv.lastObservation)

	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.listErr = err
	if err != nil {
		for _, g := range inv.groups {
			g.err = err
		}
		return err
	}
	inv.apply(ids, seen)
	inv.wasRead = true
	return nil
}

// apply takes a listing of all groups. The caller must hold inv.mu.
func (inv *inventory) apply(ids []string, seen []observation) {
	now := inv.config.Cluster.Clock.Now()
	nodes := clusterNodes{inv.nodesByProviderID(), map[string][]*resourceapi.ResourceSlice{}}
	for _, slice := range inv.config.Cluster.Cache.ResourceSlices() {
		name := ptr.Deref(slice.Spec.NodeName, "")
		nodes.slices[name] = append(nodes.slices[name], slice)
	}
	listed := map[*knownGroup]bool{}
	for i, id := range ids {
		g := inv.groupNamed(id)
		g.update(inv.config, id, seen[i], nodes, now)
		listed[g] = true
	}
	inv.groups = slices.DeleteFunc(inv.groups, func(g *knownGroup) bool {
		if listed[g] {
			return false
		}
		g.updateMissing(nodes, now, inv.config.HoldTimeout)
		if _, isHeld := inv.holds[g.spec.Name]; isHeld || g.target+len(g.members) > 0 {
			return false
		}
		delete(inv.byID, g.spec.Name)
		return true
	})
}

// groupNamed returns a group, which it adds if it is new. The caller must hold inv.mu, and give a new group its spec.
func (inv *inventory) groupNamed(id string) *knownGroup {
	if inv.byID[id] == nil {
		inv.byID[id] = &knownGroup{members: map[string]*member{}}
		inv.groups = append(inv.groups, inv.byID[id])
	}
	return inv.byID[id]
}

func (inv *inventory) nodesByProviderID() map[string]*corev1.Node {
	all := inv.config.Cluster.Cache.Nodes()
	nodes := make(map[string]*corev1.Node, len(all))
	for _, node := range all {
		nodes[node.Spec.ProviderID] = node
	}
	delete(nodes, "")
	return nodes
}

// isListed reports whether the provider's last listing had the group.
func (inv *inventory) isListed(id string) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.byID[id] != nil && inv.byID[id].missingSince.IsZero()
}

func (inv *inventory) lastObservation(id string) observation {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return ptr.Deref(inv.byID[id], knownGroup{}).observation
}

// targets returns the target size of each group that the last read could get it of.
func (inv *inventory) targets() map[string]int {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	targets := make(map[string]int, len(inv.byID))
	for id, g := range inv.byID {
		if g.err == nil && g.missingSince.IsZero() {
			targets[id] = g.target
		}
	}
	return targets
}

func (inv *inventory) setRefreshError(err error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.refreshErr = err
}

// health returns an error if the provider, or any of its groups, could not be read.
func (inv *inventory) health() error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	err := cmp.Or(inv.refreshErr, inv.listErr)
	for _, g := range inv.groups {
		err = cmp.Or(err, g.err)
	}
	return err
}

func (inv *inventory) hasBeenRead() bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.wasRead
}

// Specs lists the groups.
func (inv *inventory) Specs() (specs []*nodegroup.Spec) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, g := range inv.groups {
		specs = append(specs, g.spec)
	}
	return specs
}

// Groups returns the groups as they were last read, with their holds. It does not call the provider.
func (inv *inventory) Groups() []quotaguard.Group {
	nodes := inv.nodesByProviderID()
	inv.mu.Lock()
	defer inv.mu.Unlock()
	groups := make([]quotaguard.Group, len(inv.groups))
	for i, g := range inv.groups {
		groups[i] = g.forRules(nodes, inv.heldOf(g.spec.Name))
	}
	return groups
}

// FreshGroups is like Groups, but first reads the sizes of some groups again. Another replica may have ended a hold
// that this one has never seen, and only the provider then knows of its nodes.
func (inv *inventory) FreshGroups(ctx context.Context, verify, _ []string) ([]quotaguard.Group, error) {
	err := inv.read(ctx, func(id string) depth {
		if slices.Contains(verify, id) {
			return sizes
		}
		return skip
	})
	return inv.Groups(), err
}

// UngroupedNodes returns none: a real node is known only through its group.
func (*inventory) UngroupedNodes() []*corev1.Node { return nil }

// CancelOutdated does nothing, since what has been ordered from a provider cannot be taken back.
func (*inventory) CancelOutdated(context.Context, *ledger.Ledger) {}

// MaxGrant allows any number of nodes while the ledger has room for a hold.
func (*inventory) MaxGrant(group *quotaguard.Group, room ledger.Capacity) (int, quotaguard.Limit) {
	if room.MaxGrantSize(group.Name) == 0 {
		return 0, quotaguard.Limit{Rule: quotaguard.MaxSize, Detail: "the holds that are open in the ledger"}
	}
	return math.MaxInt32, quotaguard.Limit{}
}
