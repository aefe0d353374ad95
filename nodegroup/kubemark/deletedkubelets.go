package kubemark

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"
)

// deletedKubeletTTL is how long a deleted kubelet is remembered, if it has left no Node.
const deletedKubeletTTL = 10 * time.Minute

// deletedKubelets remembers the Nodes whose controller or pod in this host cluster was deleted. That tells them apart
// from Ready Nodes of another host cluster. It is filled from the delete events, because Reconcile may never have seen
// the node run, and the Node may not have its group's label yet. The zero value is ready to use.
type deletedKubelets struct {
	mu sync.Mutex
	// nodes is keyed by the name of the kubelet's Node.
	nodes map[string]deletedKubelet
	// byGroup holds the keys of nodes, by group.
	byGroup map[string]map[string]struct{}
	// pruned is when expired entries were last removed.
	pruned time.Time
}

// deletedKubelet is the group that a kubelet served, and the time of its deletion.
type deletedKubelet struct {
	group string
	at    time.Time
}

// add records that the named Node's kubelet was deleted. At most once per deletedKubeletTTL, it also removes the
// expired entries for which hasNode is false.
func (d *deletedKubelets) add(name, group string, now time.Time, hasNode func(string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.nodes == nil {
		d.nodes = map[string]deletedKubelet{}
		d.byGroup = map[string]map[string]struct{}{}
	}
	if d.byGroup[group] == nil {
		d.byGroup[group] = map[string]struct{}{}
	}
	d.nodes[name] = deletedKubelet{group, now}
	d.byGroup[group][name] = struct{}{}

	if now.Sub(d.pruned) < deletedKubeletTTL {
		return
	}
	d.pruned = now
	maps.DeleteFunc(d.nodes, func(name string, node deletedKubelet) bool {
		forget := now.Sub(node.at) > deletedKubeletTTL && !hasNode(name)
		if forget {
			delete(d.byGroup[node.group], name)
		}
		return forget
	})
}

// groupOf returns the group of the named Node if its kubelet was deleted, and "" otherwise.
func (d *deletedKubelets) groupOf(name string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.nodes[name].group
}

// nodeNames lists a group's Nodes whose kubelet was deleted.
func (d *deletedKubelets) nodeNames(group string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.byGroup[group]))
}

// onHostObjectDeleted records which Node has lost its kubelet when a controller or a pod is deleted.
func (b *Backend) onHostObjectDeleted(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	switch deleted := object.(type) {
	case *controller:
		b.recordDeletedKubelet(deleted.Name, deleted.group)
		// An adopted controller's Node is named after its pod, which may be left running.
		for _, pod := range b.pods.Indexed(byController, deleted.Name) {
			if !deleted.fixedNodeName {
				b.recordDeletedKubelet(pod.Name, deleted.group)
			}
		}
	case *hostPod:
		// If the Node has a fixed name and its controller still wants a replica, a new pod takes the Node over.
		switch c := b.controllers.Get(deleted.controller); {
		case c == nil:
			b.recordDeletedKubelet(deleted.Name, b.deletedKubelets.groupOf(deleted.controller))
		case !c.fixedNodeName:
			b.recordDeletedKubelet(deleted.Name, c.group)
		case c.replicas == 0:
			b.recordDeletedKubelet(c.Name, c.group)
		}
	}
}

// recordDeletedKubelet remembers that the named Node has lost its kubelet. A Node of no group is ignored.
func (b *Backend) recordDeletedKubelet(node, group string) {
	if group != "" {
		b.deletedKubelets.add(node, group, b.clock.Now(), func(name string) bool { return b.nodes.Get(name) != nil })
	}
}
