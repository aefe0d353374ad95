package source

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/queues"
)

// schedulerQueue is a Queue of Volcano or KAI, before it is linked to its parent.
type schedulerQueue struct {
	*queues.Queue
	object *platforms.Object
	// parent is the name of the parent queue, or "" for a root.
	parent string
}

// schedulerPodGroup is what the PodGroups of Volcano and KAI have in common.
type schedulerPodGroup struct {
	object    *platforms.Object
	queue     string
	minMember int32
}

// addQueues adds a gang scheduler's queues, and links each to its parent, which the given field names.
func addQueues(r *Reading, scheduler queues.Scheduler, all []schedulerQueue, parentField string) {
	for _, q := range all {
		r.queues.Add(q.Queue)
	}
	parents := map[*queues.Queue]*queues.Queue{}
	for _, q := range all {
		if parent := r.queues.Get(queues.Name{Kind: scheduler.QueueKind, Name: q.parent}); parent != nil {
			parents[q.Queue] = parent
		} else if q.parent != "" {
			q.Err = cmp.Or(q.Err, q.object.Errorf("%s: Queue %q does not exist", parentField, q.parent))
		}
	}
	queues.Link(parents, parentField)
	for _, q := range all {
		inheritLimits(q.Queue)
		r.addProblems(q.Err)
	}
}

// inheritLimits gives a queue one resource group, with every resource that it or an ancestor limits, and passes an
// ancestor's error down to it. These schedulers have no flavors, so the group has a single unnamed one.
func inheritLimits(q *queues.Queue) {
	limited := sets.New[corev1.ResourceName]()
	for ancestor := range q.Path {
		q.Err = cmp.Or(q.Err, ancestor.Err)
		for flavorResource := range ancestor.Limits {
			limited.Insert(flavorResource.Resource)
		}
	}
	if len(limited) > 0 {
		q.ResourceGroups = []queues.ResourceGroup{{Resources: sets.List(limited), Flavors: []*queues.Flavor{{}}}}
	}
}

// addPodGroup routes a PodGroup's pods to its queue, and records them as a gang if minMember is above one. A missing
// queue is a problem only if it is not the default one, and mayList says that the queues could be listed.
func addPodGroup(r *Reading, scheduler queues.Scheduler, group schedulerPodGroup, mayList bool) {
	object := group.object
	name := queues.Name{Kind: scheduler.PodGroupKind, Namespace: object.Namespace, Name: object.Name}
	queueName := cmp.Or(group.queue, scheduler.DefaultQueue)
	switch q := r.queues.Get(queues.Name{Kind: scheduler.QueueKind, Name: queueName}); {
	case q != nil:
		r.queues.Route(name, q)
	case queueName != scheduler.DefaultQueue && mayList:
		r.queues.Route(name, nil)
		r.addProblems(object.Errorf("spec.queue: Queue %q does not exist", queueName))
	}
	if group.minMember > 1 {
		succeeded := statusOf[struct{ Succeeded int }](object).Succeeded
		r.queues.AddGang(name, &queues.Gang{Name: object.Name, MinMember: int(group.minMember), Succeeded: succeeded})
	}
	r.addProblems(object.Err)
}

// statusOf decodes an object's status. One that is absent or cannot be read is the zero value, as for a new object.
func statusOf[T any](object *platforms.Object) (status T) {
	_ = json.Unmarshal(object.Status, &status)
	return status
}
