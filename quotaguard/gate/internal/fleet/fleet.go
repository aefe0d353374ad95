// Package fleet tracks, creates and deletes simulated nodes. A Fleet is the gate's inventory of them, and a Reconciler
// carries out the grants and removals that the ledger records.
package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// maxInstances keeps the list of a group's instances within one gRPC answer.
const maxInstances = 30_000

// Fleet joins the ledger with the backends' caches, so that a node counts at every moment between its grant and its
// end, however far a cache lags. It is safe for concurrent use.
type Fleet struct {
	clock clock.Clock
	specs []*nodegroup.Spec
	// groups and digests are by group name, and backends by backend name.
	groups   map[string]*nodegroup.Spec
	digests  map[string]ledger.GroupDigest
	backends map[string]nodegroup.Backend

	mu sync.RWMutex
	// expected holds, by name, the nodes that the caches may not show yet.
	expected map[string]expectation
	removals map[string]ledger.Removal
	// failures holds, by group, why its nodes cannot be created.
	failures map[string]*nodegroup.Failure
}

// expectation is a node that has been granted, and may be missing from its backend's cache.
type expectation struct {
	group   string
	ordered time.Time
	// open is set while the name is in the ledger, that is until the node has been created.
	open       bool
	outOfStock bool
}

// New returns the Fleet of some groups. backends must have an entry for each group's Backend.
func New(groups []*nodegroup.Spec, backends map[string]nodegroup.Backend, clock clock.Clock) *Fleet {
	f := &Fleet{
		clock:    clock,
		specs:    groups,
		groups:   map[string]*nodegroup.Spec{},
		digests:  map[string]ledger.GroupDigest{},
		backends: backends,
		expected: map[string]expectation{},
		failures: map[string]*nodegroup.Failure{},
	}
	for _, group := range groups {
		f.groups[group.Name] = group
		f.digests[group.Name] = ledger.DigestOf(group)
	}
	return f
}

// Specs lists the groups.
func (f *Fleet) Specs() []*nodegroup.Spec { return f.specs }

// Sync takes over the open grants and the removals of a new version of the ledger. A node that has left the ledger
// stays expected until a cache shows it.
func (f *Fleet) Sync(l *ledger.Ledger) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, e := range f.expected {
		e.open = false
		f.expected[name] = e
	}
	for _, grant := range l.Grants {
		if f.isOutdated(grant) {
			continue
		}
		for _, name := range grant.Names {
			f.expected[name] = expectation{
				group: grant.Group, ordered: grant.Time, open: true, outOfStock: grant.OutOfStock,
			}
		}
	}
	f.removals = make(map[string]ledger.Removal, len(l.Removals))
	for _, removal := range l.Removals {
		f.removals[removal.Name] = removal
		delete(f.expected, removal.Name)
	}
}

// Groups returns the groups with their instances.
func (f *Fleet) Groups() []quotaguard.Group {
	const groupsPerGoroutine = 16
	groups := make([]quotaguard.Group, len(f.specs))
	for i, spec := range f.specs {
		groups[i].Spec = spec
	}
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(groups, groupsPerGoroutine) {
		readers.Go(func() error {
			for i := range some {
				some[i].Instances, some[i].Unreadable = f.Instances(some[i].Spec)
			}
			return nil
		})
	}
	_ = readers.Wait() // each group has its own error
	return groups
}

// Instances lists a group's nodes by name, from their grant until they are gone. With an error, the list may be
// incomplete.
func (f *Fleet) Instances(group *nodegroup.Spec) ([]nodegroup.Instance, error) {
	// Hold the lock across the cache read, or forgetCached could drop a name in between and its node would not be
	// counted.
	f.mu.RLock()
	defer f.mu.RUnlock()
	instances, err := f.backends[group.Backend].Instances(group.Name)
	if len(f.expected)+len(f.removals) > 0 {
		instances = f.addOpenWork(group.Name, instances)
	}
	slices.SortFunc(instances, func(a, b nodegroup.Instance) int { return strings.Compare(a.Name, b.Name) })
	return instances, err
}

// addOpenWork adds the grants and removals that a backend's instances do not show yet. The caller must hold f.mu.
func (f *Fleet) addOpenWork(group string, instances []nodegroup.Instance) []nodegroup.Instance {
	listed := make(sets.Set[string], len(instances))
	for i := range instances {
		instance := &instances[i]
		listed.Insert(instance.Name)
		if _, removed := f.removals[instance.Name]; removed {
			instance.State = nodegroup.Deleting
			instance.Failure = nil
		} else if e, expected := f.expected[instance.Name]; expected && instance.State == nodegroup.Deleting {
			// One cache is ahead of another, which makes a new node look like an orphan.
			instance.State = nodegroup.Creating
			instance.Ordered = e.ordered
		}
	}
	for name, e := range f.expected {
		if e.group == group && !listed.Has(name) {
			instance := nodegroup.Instance{Name: name, NodeName: name, State: nodegroup.Creating, Ordered: e.ordered}
			if e.outOfStock {
				instance.Failure = ledger.OutOfStock()
			} else if e.open {
				instance.Failure = f.failures[group]
			}
			instances = append(instances, instance)
		}
	}
	for name, removal := range f.removals {
		if removal.Group != group || listed.Has(name) || listed.Has(removal.Node) {
			continue
		}
		// A kubelet can register after its deletion, and its Node takes quota like any other.
		if removal.Done.IsZero() || f.remains(removal) {
			instances = append(instances, removedInstance(removal))
		}
	}
	return instances
}

func removedInstance(removal ledger.Removal) nodegroup.Instance {
	return nodegroup.Instance{
		Name:     removal.Name,
		NodeName: cmp.Or(removal.Node, removal.Name),
		State:    nodegroup.Deleting,
		Group:    removal.Group,
	}
}

// GroupOf finds a node's group by the Node's name, without asking the API server.
func (f *Fleet) GroupOf(nodeName string) (string, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, backend := range f.backends {
		if group, found := backend.GroupOf(nodeName); found {
			return group, true
		}
	}
	if e, found := f.expected[nodeName]; found {
		return e.group, true
	}
	if removal, found := f.removals[nodeName]; found && removal.Done.IsZero() && f.groups[removal.Group] != nil {
		return removal.Group, true
	}
	return "", false
}

// MaxGrant returns how many more nodes of a group can be recorded in the ledger and listed over gRPC.
func (f *Fleet) MaxGrant(group *quotaguard.Group, room ledger.Capacity) (int, quotaguard.Limit) {
	nodes := maxInstances - len(group.Instances)
	detail := fmt.Sprintf("a provider's limit of %d nodes in a group", maxInstances)
	if recordable := room.MaxGrantSize(group.Name); recordable < nodes {
		nodes = recordable
		detail = "the work that is open in the ledger"
	}
	return max(nodes, 0), quotaguard.Limit{Rule: quotaguard.MaxSize, Detail: detail}
}

// backendsOf returns a group's backend. For a group that is no longer configured it returns all of them.
func (f *Fleet) backendsOf(group string) []nodegroup.Backend {
	if spec := f.groups[group]; spec != nil {
		return []nodegroup.Backend{f.backends[spec.Backend]}
	}
	return slices.Collect(maps.Values(f.backends))
}

// remains reports whether the caches show anything of a node.
func (f *Fleet) remains(removal ledger.Removal) bool {
	return slices.ContainsFunc(f.backendsOf(removal.Group), func(backend nodegroup.Backend) bool {
		return backend.Remains(removedInstance(removal))
	})
}

// setFailure makes a group's nodes that have yet to be created report a failure, or none if that is nil.
func (f *Fleet) setFailure(group string, failure *nodegroup.Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures[group] = failure
}
