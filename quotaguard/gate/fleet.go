package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard/internal/ledger"
)

// fleet joins the ledger with the backends' caches, so that a node counts at
// every moment between its grant and its end, however far a cache lags.
type fleet struct {
	groups   map[string]*nodegroup.Spec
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
	open bool
}

func newFleet(config Config) *fleet {
	f := &fleet{
		groups:   map[string]*nodegroup.Spec{},
		backends: config.Backends,
		expected: map[string]expectation{},
		failures: map[string]*nodegroup.Failure{},
	}
	for _, group := range config.Groups {
		f.groups[group.Name] = group
	}
	return f
}

// adopt takes over a Book, and reports whether it is a new one.
func (f *fleet) adopt(book *ledger.Book) bool {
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
		if f.groups[grant.Group] != nil {
			for _, name := range grant.Names {
				f.expected[name] = expectation{group: grant.Group, ordered: grant.Time, open: true}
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

// verify asks the API server which objects the groups have. It needs the gate's
// lock, so that no name leaves the ledger meanwhile.
func (f *fleet) verify(ctx context.Context, groups []string) error {
	byBackend := map[string][]string{}
	for _, name := range groups {
		byBackend[f.groups[name].Backend] = append(byBackend[f.groups[name].Backend], name)
	}
	live := map[string]string{}
	for backend, names := range byBackend {
		listed, err := f.backends[backend].List(ctx, names)
		if err != nil {
			return fmt.Errorf("cannot list the %s backend's nodes: %w", backend, err)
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
			f.expected[name] = expectation{group: group, ordered: time.Now()}
		}
	}
	return nil
}

// settle forgets the nodes that the caches now show, and returns the groups
// that have others which should exist by now.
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
	// Held across the cache read, or a name could be settled between the two.
	f.mu.RLock()
	defer f.mu.RUnlock()
	instances, err := f.backends[group.Backend].Instances(group.Name)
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
		if e.group == group.Name && !listed.Has(name) {
			instance := nodegroup.Instance{Name: name, NodeName: name, State: nodegroup.Creating, Ordered: e.ordered}
			if e.open {
				instance.Failure = f.failures[group.Name]
			}
			instances = append(instances, instance)
		}
	}
	for name, removal := range f.removals {
		if removal.Group != group.Name || listed.Has(name) || listed.Has(removal.Node) {
			continue
		}
		// A kubelet can register after its deletion, and its Node takes quota like any other.
		if instance := removedInstance(removal); removal.Done.IsZero() || f.backends[group.Backend].Remains(instance) {
			instances = append(instances, instance)
		}
	}
	slices.SortFunc(instances, func(a, b nodegroup.Instance) int { return cmp.Compare(a.Name, b.Name) })
	return instances, err
}

func removedInstance(removal ledger.Removal) nodegroup.Instance {
	return nodegroup.Instance{Name: removal.Name, NodeName: cmp.Or(removal.Node, removal.Name), State: nodegroup.Deleting}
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
