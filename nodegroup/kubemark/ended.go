package kubemark

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"
)

// endedTTL is how long a deleted kubelet is remembered, if it has left no Node.
const endedTTL = 10 * time.Minute

// ended remembers the Nodes whose controller or pod in this host cluster was deleted. That tells them apart from
// Ready Nodes of another host cluster. It is filled from the delete events, because Tidy may never have seen the
// node run, and the Node may not have its group's label yet. The zero value is ready.
type ended struct {
	mu    sync.Mutex
	nodes map[string]endedNode
	// byGroup indexes nodes.
	byGroup map[string]map[string]struct{}
	pruned  time.Time
}

type endedNode struct {
	group string
	at    time.Time
}

// add also forgets the old entries for which hasNode is false.
func (e *ended) add(name, group string, now time.Time, hasNode func(string) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.nodes == nil {
		e.nodes, e.byGroup = map[string]endedNode{}, map[string]map[string]struct{}{}
	}
	if e.byGroup[group] == nil {
		e.byGroup[group] = map[string]struct{}{}
	}
	e.nodes[name] = endedNode{group, now}
	e.byGroup[group][name] = struct{}{}

	if now.Sub(e.pruned) < endedTTL {
		return
	}
	e.pruned = now
	maps.DeleteFunc(e.nodes, func(name string, node endedNode) bool {
		forget := now.Sub(node.at) > endedTTL && !hasNode(name)
		if forget {
			delete(e.byGroup[node.group], name)
		}
		return forget
	})
}

func (e *ended) groupOf(name string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.nodes[name].group
}

func (e *ended) in(group string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.byGroup[group]))
}

// onHostObjectDeleted handles the deletion of a controller or a pod.
func (b *Backend) onHostObjectDeleted(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	switch gone := object.(type) {
	case *controller:
		b.remember(gone.Name, gone.group)
		// An adopted controller's Node is named after its pod, which may be left running.
		for _, pod := range b.pods.Indexed(byController, gone.Name) {
			if !gone.pinned {
				b.remember(pod.Name, gone.group)
			}
		}
	case *hostPod:
		if c := b.controllers.Get(gone.controller); c == nil {
			b.remember(gone.Name, b.ended.groupOf(gone.controller))
		} else if !c.pinned {
			b.remember(gone.Name, c.group)
		} else if c.replicas == 0 {
			b.remember(c.Name, c.group)
		}
	}
}

func (b *Backend) remember(node, group string) {
	if group != "" {
		b.ended.add(node, group, b.clock.Now(), func(name string) bool { return b.nodes.Get(name) != nil })
	}
}
