package quotaguard

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
)

// queueMembers relates each queue to the namespaces that have a pod in it, or a LocalQueue that leads to it.
type queueMembers struct {
	namespaces map[*queues.Queue]sets.Set[string]
	// links counts those pods and LocalQueues, by namespace and queue.
	links map[string]map[*queues.Queue]int
}

// newQueueMembers returns the members that the LocalQueues give the queues.
func newQueueMembers(set *queues.Set) queueMembers {
	m := queueMembers{
		namespaces: make(map[*queues.Queue]sets.Set[string], len(set.All())),
		links:      map[string]map[*queues.Queue]int{},
	}
	for namespace, q := range set.LocalQueues {
		m.link(namespace, q, 1)
	}
	return m
}

// link counts some more links between a namespace and a queue, or fewer if count is negative.
func (m queueMembers) link(namespace string, q *queues.Queue, count int) {
	links := m.links[namespace]
	if links == nil {
		links = map[*queues.Queue]int{}
		m.links[namespace] = links
	}
	links[q] += count
	switch links[q] {
	case 0:
		delete(links, q)
		m.namespaces[q].Delete(namespace)
	case count:
		if m.namespaces[q] == nil {
			m.namespaces[q] = sets.New[string]()
		}
		m.namespaces[q].Insert(namespace)
	}
}

// with returns the members with the namespaces of some more pods. It does not change m, and copies it only if a pod
// adds a member.
func (m queueMembers) with(t *tenancy, pods []*Pod) queueMembers {
	addsMember := func(pod *Pod) bool {
		return slices.ContainsFunc(t.queuesOf(pod.Namespace, pod.class), func(q *queues.Queue) bool {
			return m.links[pod.Namespace][q] == 0
		})
	}
	if !slices.ContainsFunc(pods, addsMember) {
		return m
	}
	more := queueMembers{maps.Clone(m.namespaces), maps.Clone(m.links)}
	for q, namespaces := range m.namespaces {
		more.namespaces[q] = namespaces.Clone()
	}
	for namespace, links := range m.links {
		more.links[namespace] = maps.Clone(links)
	}
	for _, pod := range pods {
		for _, q := range t.queuesOf(pod.Namespace, pod.class) {
			more.link(pod.Namespace, q, 1)
		}
	}
	return more
}

// namespacesOf returns the namespaces that a tenant's pods can be in.
func (m queueMembers) namespacesOf(t *tenant) sets.Set[string] {
	if t.queue != nil {
		return m.namespaces[t.queue.Queue]
	}
	return t.namespaces
}
