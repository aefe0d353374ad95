package quotaguard

import (
	"slices"

	"github.com/quotamark/quotamark/internal/placement"
)

// pendingPods is the pods that have no node, ready for placement.
type pendingPods struct {
	// pending holds the pods that cluster-autoscaler would act on, in their turn.
	pending []*candidate
	// deferred holds those that it would not, for their age or priority, but that the scheduler would bind.
	deferred []*candidate
	// initial has nothing placed.
	initial  *placement.Simulation
	withRoom *roomIndex
}

// candidate is a pending pod.
type candidate struct {
	*Pod
	// shape and namespace save each step a look into the Pod, since pods are spread over the heap.
	// namespace is nil if it does not exist.
	shape     *shape
	namespace *namespace

	pending *placement.PendingPod
	// volumeError says why its volumes keep it off every node.
	volumeError string
	// over is the limit that it would pass.
	over     *Footprint
	eligible bool
	// freshNode is the fresh node that has room for it.
	freshNode *node
}

func (c *cluster) collectPending() {
	candidates := make([]candidate, len(c.pods.unbound))
	c.pending = make([]*candidate, 0, len(candidates))
	for i, pod := range c.pods.unbound {
		candidates[i] = candidate{Pod: pod, shape: pod.shape, namespace: c.namespaces[pod.Namespace]}
		switch {
		case c.whyIgnored(pod) == "":
			c.pending = append(c.pending, &candidates[i])
		case pod.status.AwaitsRoom() && !pod.Proposed:
			c.deferred = append(c.deferred, &candidates[i])
		}
	}
	all := slices.Concat(c.pending, c.deferred)
	pods := make([]*placement.Pod, len(all))
	for i, pod := range all {
		pods[i] = &pod.placement
	}
	placer := placement.NewCluster(c.placementObjects(), pods)
	for i, pod := range all {
		pod.pending = placer.Pending[i]
		pod.volumeError = placer.VolumeError(pod.pending)
	}
	c.initial = placer.Simulate()
	c.withRoom = newRoomIndex(placer, c.initial, c.groups)
}
