package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
)

// fleet joins the ledger with the backends' caches, so that a node counts at
// every moment between its grant and its end, however far a cache lags.
type fleet struct {
	clock    clock.PassiveClock
	groups   map[string]*nodegroup.Spec
	purposes map[string]ledger.GroupDigest
	backends map[string]nodegroup.Backend

	mu      sync.RWMutex
	version string
	// expected holds the nodes that the caches may not show yet, by name.
	expected map[string]expectation
	removals map[string]ledger.Removal
	// failures holds why a group's nodes cannot be created.
	failures map[string]*nodegroup.Failure
}

type expectation struct {
	group   string
	ordered time.Time
	// open is set while the name is in the ledger.
	open       bool
	outOfStock bool
}

func newFleet(config Config, clock clock.PassiveClock) *fleet {
	f := &fleet{
		clock:    clock,
		groups:   map[string]*nodegroup.Spec{},
		purposes: map[string]ledger.GroupDigest{},
		backends: config.Backends,
		expected: map[string]expectation{},
		failures: map[string]*nodegroup.Failure{},
	}
	for _, group := range config.Groups {
		f.groups[group.Name] = group
		f.purposes[group.Name] = ledger.DigestOf(group)
	}
	return f
}

// adopt updates the fleet from a Book, and reports whether its version is a new one.
func (f *fleet) adopt(book *ledger.Ledger) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if book.Version() == f.version {
		return false
	}
	f.version = book.Version()
	for name, e := range f.expected {
		e.open = false
		f.expected[name] = e
	}
	for _, grant := range book.Grants {
		if !f.isOutdated(grant) {
			for _, name := range grant.Names {
				f.expected[name] = expectation{
					group: grant.Group, ordered: grant.Time, open: true, outOfStock: grant.OutOfStock,
				}
			}
		}
	}
	f.removals = make(map[string]ledger.Removal, len(book.Removals))
	for _, removal := range book.Removals {
		f.removals[removal.Name] = removal
		delete(f.expected, removal.Name)
	}
	return true
}

// isOutdated reports whether a grant's group has gone, or is no longer what the grant was for.
func (f *fleet) isOutdated(grant ledger.Grant) bool {
	return f.groups[grant.Group] == nil || (grant.Digest != ledger.GroupDigest{} && grant.Digest != f.purposes[grant.Group])
}

// isDue reports whether it is time to make a grant's nodes. Waiting in the ledger is how they boot.
func (f *fleet) isDue(grant ledger.Grant) bool {
	group := f.groups[grant.Group]
	// Another replica's clock may be ahead, which must not delay a node that has no boot time.
	return group != nil && !grant.OutOfStock && (group.BootTime == 0 || f.clock.Since(grant.Time) >= group.BootTime)
}

// untilDue is how long it is until the next node has booted, or at most the given time.
func (f *fleet) untilDue(most time.Duration) time.Duration {
	f.mu.RLock()
	defer f.mu.RUnlock()
	now := f.clock.Now()
	for _, e := range f.expected {
		if left := e.ordered.Add(f.groups[e.group].BootTime).Sub(now); e.open && left > 0 {
			most = min(most, left)
		}
	}
	return most
}

func (f *fleet) byBackend(groups []string) map[string][]string {
	byBackend := map[string][]string{}
	for _, name := range groups {
		byBackend[f.groups[name].Backend] = append(byBackend[f.groups[name].Backend], name)
	}
	return byBackend
}

// backendsOf returns a group's backend. For a group that is no longer configured it returns all of them.
func (f *fleet) backendsOf(group string) []nodegroup.Backend {
	if spec := f.groups[group]; spec != nil {
		return []nodegroup.Backend{f.backends[spec.Backend]}
	}
	return slices.Collect(maps.Values(f.backends))
}

// remains reports whether the caches show anything of a node.
func (f *fleet) remains(removal ledger.Removal) bool {
	return slices.ContainsFunc(f.backendsOf(removal.Group), func(backend nodegroup.Backend) bool {
		return backend.Remains(removedInstance(removal))
	})
}

// verify asks the API server which objects the groups have, and returns each one's
// group. It needs the gate's lock, so that no name leaves the ledger meanwhile.
func (f *fleet) verify(ctx context.Context, groups []string) (map[string]string, error) {
	live := map[string]string{}
	for backend, names := range f.byBackend(groups) {
		listed, err := f.backends[backend].List(ctx, names)
		if err != nil {
			return nil, fmt.Errorf("cannot list the %s backend's nodes: %w", backend, err)
		}
		maps.Copy(live, listed)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	asked := sets.New(groups...)
	maps.DeleteFunc(f.expected, func(name string, e expectation) bool {
		return !e.open && asked.Has(e.group) && live[name] == ""
	})
	for name, group := range live {
		_, removed := f.removals[name]
		if _, known := f.expected[name]; !known && !removed && !f.cached(group, name) {
			f.expected[name] = expectation{group: group, ordered: f.clock.Now()}
		}
	}
	return live, nil
}

// settle stops expecting the nodes that the caches now show. It returns the groups with nodes that should exist by
// now but are still not cached.
func (f *fleet) settle() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	behind := sets.New[string]()
	for name, e := range f.expected {
		switch {
		case e.open:
		case f.cached(e.group, name):
			delete(f.expected, name)
		default:
			behind.Insert(e.group)
		}
	}
	return behind.UnsortedList()
}

func (f *fleet) cached(group, name string) bool {
	_, found := f.backends[f.groups[group].Backend].GroupOf(name)
	return found
}

func (f *fleet) instances(group *nodegroup.Spec) ([]nodegroup.Instance, error) {
	// Hold the lock across the cache read, or settle could drop a name in between and its node would not be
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

// addOpenWork adds the grants and removals that a backend's instances do not show yet.
func (f *fleet) addOpenWork(group string, instances []nodegroup.Instance) []nodegroup.Instance {
	listed := make(sets.Set[string], len(instances))
	for i := range instances {
		instance := &instances[i]
		listed.Insert(instance.Name)
		if _, removed := f.removals[instance.Name]; removed {
			instance.State, instance.Failure = nodegroup.Deleting, nil
		} else if e, expected := f.expected[instance.Name]; expected && instance.State == nodegroup.Deleting {
			// One cache is ahead of another, which makes a new node look like an orphan.
			instance.State, instance.Ordered = nodegroup.Creating, e.ordered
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

// kubeletBackend is a backend whose Nodes are registered by kubelets, some time
// after their objects are made, and even after those are deleted.
type kubeletBackend interface {
	OtherGroups() []string
	Kubelets(ctx context.Context, groups []string) (map[string]string, error)
}

// unregisteredOfOtherGroups returns the Nodes that are still to come from groups which are no longer configured.
func (f *fleet) unregisteredOfOtherGroups() (nodes []*corev1.Node) {
	for _, backend := range f.backends {
		withKubelets, ok := backend.(kubeletBackend)
		if !ok {
			continue
		}
		for _, group := range withKubelets.OtherGroups() {
			instances, _ := backend.Instances(group) // what can be listed is still charged
			for _, instance := range instances {
				if instance.Node == nil && instance.Expected != nil {
					node := *instance.Expected
					node.Name = instance.NodeName
					nodes = append(nodes, &node)
				}
			}
		}
	}
	return nodes
}

func (f *fleet) groupOf(nodeName string) (string, bool) {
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

func (f *fleet) setFailure(group string, failure *nodegroup.Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures[group] = failure
}
