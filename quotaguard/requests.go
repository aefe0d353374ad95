package quotaguard

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
)

// maxInjected bounds the pods of all ProvisioningRequests and CapacityBuffers together.
const maxInjected = 200_000

// request is a ProvisioningRequest or a CapacityBuffer, with the pods that cluster-autoscaler injects for it. Those
// exist only in its memory.
type request struct {
	provisioning.Demand
	pods []*candidate
}

// injectPods creates the pods of each request, and returns an error for each request that is left out.
func injectPods(in *input, t *tenancy) (requests []*request, errs []error) {
	demands, errs := in.Requests.Demands(in.options)
	consumers := sync.OnceValue(func() map[types.NamespacedName]int { return countConsumers(in) })
	var reader PodReader
	total := 0
	for _, demand := range demands {
		if total+demand.Pods() > maxInjected {
			errs = append(errs, fmt.Errorf("%s %s/%s is left out: all requests together are limited to %d pods",
				demand.Object.Kind, demand.Object.Namespace, demand.Object.Name, maxInjected))
			continue
		}
		total += demand.Pods()
		r := &request{Demand: demand}
		for _, set := range demand.PodSets {
			first, _ := reader.Read(set.Pod) // a pod without a phase has not finished
			first.status.request = r
			for range set.Count {
				pod := *first
				pod.Name = fmt.Sprintf("%s-%d", first.Name, len(r.pods))
				r.pods = append(r.pods, new(newCandidate(t, &pod)))
			}
		}
		if r.Provisioned {
			// Each real pod that has taken a part of the request's room and quota replaces an injected one.
			arrived := consumers()[types.NamespacedName{Namespace: r.Object.Namespace, Name: r.Object.Name}]
			r.pods = r.pods[min(arrived, len(r.pods)):]
		}
		requests = append(requests, r)
	}
	return requests, errs
}

// countConsumers counts, for each ProvisioningRequest, the pods that consume it and have a node or are nominated for
// one.
func countConsumers(in *input) map[types.NamespacedName]int {
	counts := map[types.NamespacedName]int{}
	for _, onNode := range in.pods.byNode {
		for _, pod := range onNode.pods {
			if pod.class.consumes != "" && pod.isCharged(in.Now) {
				counts[types.NamespacedName{Namespace: pod.Namespace, Name: pod.class.consumes}]++
			}
		}
	}
	return counts
}

// isInjected reports whether a pod exists only in cluster-autoscaler's memory.
func (p *Pod) isInjected() bool { return p.status != nil && p.status.request != nil }

// admitRequest charges a request's pods to their quotas and queues. A request is a ProvisioningRequest or a
// CapacityBuffer. An atomic one is charged whole or not at all until it is provisioned, and from then on pod by pod.
// Requests come after the real pods, and so get only the quota that those leave.
func (d *demand) admitRequest(a *admission, r *request) {
	if len(r.pods) == 0 {
		return
	}
	allOrNothing := r.Atomic && !r.Provisioned
	if allOrNothing && !d.couldServe(r) {
		for _, pod := range r.pods {
			pod.obstacle = cmp.Or(pod.obstacle, "no group can add the nodes for all the pods of its request")
		}
		return
	}
	undo := a.checkpoint(r.pods[0].namespace)
	var over *Footprint
	for _, pod := range r.pods {
		shouldCharge := r.Provisioned || (pod.obstacle == "" && (r.Atomic || len(d.feasibleGroups(pod)) > 0))
		if shouldCharge {
			pod.over = a.admit(pod)
			pod.eligible = pod.over == nil && pod.obstacle == ""
		}
		over = cmp.Or(over, pod.over)
	}
	if over != nil && allOrNothing {
		undo()
		for _, pod := range r.pods {
			pod.over = over
			pod.eligible = false
		}
	}
	if i := slices.IndexFunc(r.pods, func(pod *candidate) bool { return pod.over != nil }); i >= 0 && !r.Provisioned {
		d.overQuota = append(d.overQuota, r.pods[i])
	}
}

// couldServe reports whether a request would fit if it had every node and every group's headroom to itself. One that
// would not must not use up its tenant's quota, since cluster-autoscaler retries it for days.
func (d *demand) couldServe(r *request) bool {
	left := make([]*placement.PendingPod, len(r.pods))
	for i, pod := range r.pods {
		if pod.obstacle != "" {
			return false
		}
		left[i] = pod.pending
	}
	s := d.pods.initial.Fork()
	left = s.NewPacker(placementsOf(d.capacity.schedulableNodes())...).PlaceAll(left, nil, nil)
	for _, g := range d.groups {
		if room := g.ceiling.room().nodes; room > 0 && len(left) > 0 {
			placed := sets.New[*placement.PendingPod]()
			s.Estimate(g.capacity.newNode, left, room, func(pod *placement.PendingPod, _ int) { placed.Insert(pod) })
			left = slices.DeleteFunc(left, placed.Has)
		}
	}
	return len(left) == 0
}

// placeInjectedPods puts the pods of the requests that are provisioned, or of those that are not, on the existing
// nodes. No scheduler has tried that for them.
func (d *demand) placeInjectedPods(provisioned bool) {
	var pods []*placement.PendingPod
	for _, r := range d.pods.requests {
		for _, pod := range r.pods {
			if r.Provisioned == provisioned && pod.obstacle == "" && (provisioned || pod.over == nil) {
				pods = append(pods, pod.pending)
				pod.served = provisioned
			}
		}
	}
	if len(pods) == 0 {
		return
	}
	nodes := d.capacity.schedulableNodes()
	d.afterFresh.NewPacker(placementsOf(nodes)...).PlaceAll(pods, nil, func(pending *placement.PendingPod, i int) {
		if nodes[i].starting {
			d.pods.of(pending).freshNode = nodes[i]
		} else {
			d.pods.of(pending).served = true
		}
	})
	for _, pending := range pods {
		if pod := d.pods.of(pending); pod.eligible && !pod.served && pod.freshNode == nil {
			d.unplaced = append(d.unplaced, pending)
		}
	}
}
