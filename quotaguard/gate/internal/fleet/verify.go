package fleet

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// kubeletBackend is a backend whose Nodes are registered by kubelets, some time after their objects are created, and
// perhaps even after those are deleted.
type kubeletBackend interface {
	// OtherGroups names the groups that have objects and are no longer configured.
	OtherGroups() []string
	// Kubelets asks the API server for the kubelets of some groups, and returns each one's group by its name.
	Kubelets(ctx context.Context, groups []string) (map[string]string, error)
}

// FreshGroups is like Groups, but first asks the API server which nodes the groups in verify have. Those in
// withLeftovers, which must be among them, also get the objects and kubelets that have outlived their removal, as
// instances that are being deleted. The caller must keep the ledger from changing meanwhile.
func (f *Fleet) FreshGroups(ctx context.Context, verify, withLeftovers []string) ([]quotaguard.Group, error) {
	live, err := f.verify(ctx, verify)
	groups := f.Groups()
	if err != nil || len(withLeftovers) == 0 {
		return groups, err
	}
	for backend, names := range f.byBackend(withLeftovers) {
		if withKubelets, ok := f.backends[backend].(kubeletBackend); ok {
			kubelets, err := withKubelets.Kubelets(ctx, names)
			if err != nil {
				return groups, fmt.Errorf("cannot list the %s backend's kubelets: %w", backend, err)
			}
			maps.Copy(live, kubelets)
		}
	}
	byName := map[string]*quotaguard.Group{}
	for i := range groups {
		byName[groups[i].Name] = &groups[i]
		for _, instance := range groups[i].Instances {
			delete(live, instance.Name)
		}
	}
	for name, group := range live {
		leftover := nodegroup.Instance{Name: name, NodeName: name, State: nodegroup.Deleting}
		byName[group].Instances = append(byName[group].Instances, leftover)
	}
	return groups, nil
}

// verify asks the API server which objects some groups have, and returns each one's group by its name. It then
// expects those that the caches lack, and stops expecting the created nodes that no longer exist. The caller must keep
// the ledger from changing meanwhile.
func (f *Fleet) verify(ctx context.Context, groups []string) (map[string]string, error) {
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
		if _, known := f.expected[name]; !known && !removed && !f.isCached(group, name) {
			f.expected[name] = expectation{group: group, ordered: f.clock.Now()}
		}
	}
	return live, nil
}

// forgetCached stops expecting the nodes that the caches now show. It returns the groups with nodes that have been
// created but are still not cached.
func (f *Fleet) forgetCached() (lagging []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	groups := sets.New[string]()
	for name, e := range f.expected {
		switch {
		case e.open:
		case f.isCached(e.group, name):
			delete(f.expected, name)
		default:
			groups.Insert(e.group)
		}
	}
	return groups.UnsortedList()
}

func (f *Fleet) isCached(group, name string) bool {
	_, found := f.backends[f.groups[group].Backend].GroupOf(name)
	return found
}

// byBackend sorts the names of some groups by the name of their backend.
func (f *Fleet) byBackend(groups []string) map[string][]string {
	byBackend := map[string][]string{}
	for _, name := range groups {
		backend := f.groups[name].Backend
		byBackend[backend] = append(byBackend[backend], name)
	}
	return byBackend
}

// UngroupedNodes returns the Nodes that are still to come from groups which are no longer configured.
func (f *Fleet) UngroupedNodes() (nodes []*corev1.Node) {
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
