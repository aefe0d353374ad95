package quotaguard

import (
	"slices"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
)

// pendingPods is the pods that have no node, ready for placement.
type pendingPods struct {
	// unbound has every one of them, in their turn.
	unbound []candidate
	// pending holds the pods that cluster-autoscaler would act on, in their turn.
	pending []*candidate
	// deferred holds those that it would not, for their age or priority, but that the scheduler would bind.
	// It also holds those that the scheduler leaves alone until their resource claims have been made.
	deferred []*candidate
	// requests have their pods at the end of pending. imagined counts those.
	imagined      int
	requests      []*request
	requestErrors []error
	// initial has nothing placed.
	initial  *placement.Simulation
	withRoom *roomIndex
}

// real is pending without the requests' pods.
func (p *pendingPods) real() []*candidate { return p.pending[:len(p.pending)-p.imagined] }

// candidate is a pending pod.
type candidate struct {
	*Pod
	// shape and namespace save each step a look into the Pod, since pods are spread over the heap.
	// namespace is nil if it does not exist.
	shape     *shape
	namespace *namespace
	queues    []*queues.Queue

	pending *placement.PendingPod
	// obstacle says why no node would help it, as when its volume claim or its queue does not exist.
	obstacle string
	// over is the limit that it would pass.
	over *Footprint
	// overDetail, if set, says why, for a pod that would be within that limit by itself.
	overDetail string
	// gang is set if it can start only together with other pending pods. decidedWithGang is set once the
	// gang's admission has charged or refused it.
	gang            *pendingGang
	decidedWithGang bool
	// rejection says why quota admission does not let a proposed pod exist.
	rejection string
	// heldBack is set if the limit keeps it off every node too, as a gang scheduler's does, and that on a claim.
	heldBack bool
	eligible bool
	// served is set for a request's pod that needs no more than the nodes that there are.
	served bool
	// freshNode is the fresh node that has room for it.
	freshNode *node
}

func (c *cluster) candidateOf(pod *Pod) candidate {
	namespace := c.namespaces[pod.Namespace]
	return candidate{Pod: pod, shape: pod.shape, namespace: namespace, queues: c.queuesOf(pod.Namespace, pod.shape)}
}

func (c *cluster) collectPending() {
	candidates := make([]candidate, len(c.pods.unbound))
	c.unbound, c.pending = candidates, make([]*candidate, 0, len(candidates))
	for i, pod := range c.pods.unbound {
		candidates[i] = c.candidateOf(pod)
		switch why := c.whyIgnored(pod); {
		case why == "":
			c.pending = append(c.pending, &candidates[i])
		case pod.status.ConsumesRequest && c.options.ProvisioningRequests:
			// Its request's own pods stand for it.
		case pod.status.AwaitsRoom() && !pod.Proposed, why == caoptions.NotMarkedUnschedulable && len(pod.placement.Claims) > 0:
			c.deferred = append(c.deferred, &candidates[i])
		}
	}
	c.imaginePods()
	all := slices.Concat(c.pending, c.deferred)
	pods := make([]*placement.Pod, len(all))
	for i, pod := range all {
		pods[i] = &pod.placement
	}
	placer := placement.NewCluster(c.placementObjects(), pods)
	for i, pod := range all {
		pod.pending = placer.Pending[i]
		pod.obstacle = placer.ClaimError(pod.pending)
		if why, isFatal := c.whyUnqueued(pod.Pod); isFatal {
			pod.obstacle = why
		}
	}
	c.initial = placer.Simulate()
	c.withRoom = newRoomIndex(placer, c.initial, c.groups)
}
