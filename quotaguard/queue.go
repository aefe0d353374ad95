package quotaguard

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// queue is a queue or a cohort, linked to its ancestors and to the groups that it pays for.
type queue struct {
	*queues.Queue
	// quota represents the queue in a Footprint.
	quota        *Quota
	parent, root *queue
	// tree and ownedInTree are set on a root. They hold the queues of its tree, in the snapshot's order, and the groups
	// that are dedicated to any of them.
	tree        []*queue
	ownedInTree []*group
	// uncountable is the error of one of those groups whose nodes cannot all be listed.
	uncountable error
}

func linkQueues(set *queues.Set) map[*queues.Queue]*queue {
	linked := make(map[*queues.Queue]*queue, len(set.All()))
	for _, q := range set.All() {
		linked[q] = &queue{Queue: q, quota: &Quota{Object: q.Object, Unreadable: q.Err}}
	}
	for _, member := range set.All() {
		q := linked[member]
		q.parent = linked[q.Parent]
		q.root = linked[q.Root()]
		q.root.tree = append(q.root.tree, q)
	}
	return linked
}

// clusterQueue returns Kueue's ClusterQueue of that name, or nil.
func (t *tenancy) clusterQueue(name string) *queue {
	return t.queues[t.queueSet.Get(queues.Name{Kind: queues.ClusterQueue, Name: name})]
}

// queuesOf lists the queues that cover a namespace's pods of one class.
func (t *tenancy) queuesOf(namespace string, class *podClass) []*queues.Queue {
	if class.submission == nil {
		return nil
	}
	return t.queueSet.Covering(namespace, class.submission.Submission)
}

// gangOf returns the gang of a namespace's pods of one class, or nil if they are in none.
func (t *tenancy) gangOf(namespace string, class *podClass) *queues.Gang {
	if class.submission == nil {
		return nil
	}
	return t.queueSet.GangOf(namespace, class.submission.Submission)
}

// whyUnqueued describes the missing or closed queue that a pod names, or returns "". isFatal is set if the pod never
// runs because of it.
func (t *tenancy) whyUnqueued(pod *Pod) (why string, isFatal bool) {
	if pod.class.submission == nil {
		return "", false
	}
	return t.queueSet.WhyUnqueued(pod.Namespace, pod.class.submission.Submission)
}

// whyQueueTakesNoPods says why the ClusterQueue that a group is dedicated to cannot admit any pod, or returns "".
func (t *tenancy) whyQueueTakesNoPods(g *group) string {
	q := g.tenant.queue
	if q == nil {
		return fmt.Sprintf("cluster queue %s does not exist", g.Tenant.ClusterQueue)
	}
	if selector := q.Namespaces; selector != nil {
		if selector.Empty() {
			return ""
		}
		for _, ns := range t.namespaces {
			if selector.Matches(labels.Set(ns.object.Labels)) {
				return ""
			}
		}
	}
	return fmt.Sprintf("spec.namespaceSelector of %s selects no namespace", q.quota)
}

// isUnder reports whether the queue is the given cohort, or has it as an ancestor.
func (q *queue) isUnder(cohort *Quota) bool {
	return q != nil && (q.quota == cohort || q.parent.isUnder(cohort))
}

// describe turns a limit of the queue, or of one of its ancestors, into a Footprint.
func (q *queue) describe(limit queues.Shortage) Footprint {
	for q.Queue != limit.Queue {
		q = q.parent
	}
	return Footprint{
		Quota:  q.quota,
		Key:    limit.Resource,
		Flavor: limit.Flavor,
		Hard:   resources.Quantity(limit.Resource, limit.Limit),
		Used:   resources.Quantity(limit.Resource, limit.Used),
	}
}
