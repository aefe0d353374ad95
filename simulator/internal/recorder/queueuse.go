package recorder

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/quotaguard"
)

// queueUse tracks what the bound pods of each ClusterQueue request of its quotas, on any group.
type queueUse struct {
	// counters holds one for each flavor and resource of a queue that has been used.
	counters map[queueLimit]*useCounter
	// onGroup caches, for the current queues, the counters that a queue's pod on a group counts in.
	onGroup map[queueOnGroup][]*useCounter
	// since is when the queues last changed.
	since float64
}

type queueLimit struct {
	queue string
	queues.FlavorResource
}

type queueOnGroup struct {
	queue string
	group *pricedGroup
}

type useCounter struct {
	resource   corev1.ResourceName
	limit      *limit
	used, peak int64
}

// setQueues takes a new version of the queues, and updates the quotas of those that have been used.
func (r *Recorder) setQueues(set *queues.Set) {
	r.queues = set
	r.queueUse.since = r.seconds()
	r.queueUse.onGroup = map[queueOnGroup][]*useCounter{}
	for key := range r.queueUse.counters {
		if q := r.clusterQueue(key.queue); q != nil {
			r.queueLimit(q, key.FlavorResource)
		}
	}
}

func (r *Recorder) clusterQueue(name string) *queues.Queue {
	return r.queues.Get(queues.Name{Kind: queues.ClusterQueue, Name: name})
}

// queueLimit returns the record of a queue's limit, and brings its quota up to date.
func (r *Recorder) queueLimit(q *queues.Queue, of queues.FlavorResource) *limit {
	l := r.limit(quotaguard.Footprint{
		Quota: &quotaguard.Quota{Object: q.Object}, Flavor: of.Flavor, Key: of.Resource,
		Hard: resources.Quantity(of.Resource, q.PotentialAvailable(of)),
	})
	nominal := resources.Quantity(of.Resource, q.Limit(of).SubtreeQuota)
	l.NominalQuota = nominal.String()
	l.Nominal.Set(r.queueUse.since, nominal.AsApproximateFloat64())
	return l
}

// countersOf returns the counters of a queue's pod on a group: in each resource group, those of the first flavor whose
// labels the group's nodes have.
func (r *Recorder) countersOf(key queueOnGroup) []*useCounter {
	counters, isCached := r.queueUse.onGroup[key]
	q := r.clusterQueue(key.queue)
	if isCached || q == nil || key.group == nil {
		return counters
	}
	for _, resourceGroup := range q.ResourceGroups {
		flavors := resourceGroup.FlavorsOf(labels.Set(key.group.labels))
		if len(flavors) == 0 {
			continue
		}
		for _, name := range resourceGroup.Resources {
			of := queueLimit{key.queue, queues.FlavorResource{Flavor: flavors[0].Name, Resource: name}}
			if r.queueUse.counters[of] == nil {
				r.queueUse.counters[of] = &useCounter{resource: name, limit: r.queueLimit(q, of.FlavorResource)}
			}
			counters = append(counters, r.queueUse.counters[of])
		}
	}
	r.queueUse.onGroup[key] = counters
	return counters
}

// countQueueUse follows a pod whose charge has changed. Either charge may be nil.
func (r *Recorder) countQueueUse(last, next *charge) {
	if last != nil {
		r.addQueueUse(last, -1)
	}
	if next != nil && next.queue != "" {
		next.counters = r.countersOf(queueOnGroup{next.queue, next.node.group})
		r.addQueueUse(next, 1)
	}
}

func (r *Recorder) addQueueUse(c *charge, sign int64) {
	for _, counter := range c.counters {
		amount := c.requests[counter.resource]
		if amount == 0 {
			continue
		}
		counter.used += sign * amount
		used := resources.Quantity(counter.resource, counter.used)
		counter.limit.Used.Set(r.seconds(), used.AsApproximateFloat64())
		if counter.used > counter.peak {
			counter.peak = counter.used
			counter.limit.peakUsed = &used
		}
	}
}
