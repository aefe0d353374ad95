package quotaguard

import (
	"slices"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
)

// pendingPods holds the pods that have no node, prepared for the scheduler's filters.
type pendingPods struct {
	// unbound holds every such pod, in queue order.
	unbound []candidate
	// active holds the pods that cluster-autoscaler would act on, in queue order, and then the pods that it injects
	// for requests. A pod's position here is the Index of its placement.
	active []*candidate
	// injected counts the injected pods at the end of active.
	injected int
	// deferred holds the pods that the scheduler would bind but cluster-autoscaler ignores, for their age or priority.
	// It also holds those that the scheduler does not try until their resource claims have been created.
	deferred []*candidate

	requests      []*request
	requestErrors []error

	// cluster runs the filters, and initial is its simulation with no pod placed.
	cluster *placement.Cluster
	initial *placement.Simulation
}

// real returns the active pods that are not injected.
func (p *pendingPods) real() []*candidate { return p.active[:len(p.active)-p.injected] }

// of returns the active pod that a placement belongs to.
func (p *pendingPods) of(pod *placement.PendingPod) *candidate { return p.active[pod.Index] }

// filter returns the active pods that keep accepts, in a new slice.
func (p *pendingPods) filter(pods []*placement.PendingPod, keep func(*candidate) bool) (kept []*placement.PendingPod) {
	for _, pod := range pods {
		if keep(p.of(pod)) {
			kept = append(kept, pod)
		}
	}
	return kept
}

// candidate is a pod that has no node, and so may justify one.
type candidate struct {
	*Pod
	// class repeats the Pod's, which saves each step a cache miss.
	class *podClass
	// namespace is nil if the pod's namespace does not exist.
	namespace *namespace
	// queues lists the queues that cover the pod.
	queues []*queues.Queue
	// pending is the pod as the filters see it. It is nil unless the pod is active or deferred.
	pending *placement.PendingPod
	// obstacle says why no node would help the pod, as when its volume claim or its queue does not exist.
	obstacle string

	decision
}

// decision is what the demand rule finds out about one candidate.
type decision struct {
	// claims lists the pod's ResourceClaims, with those that have yet to be created.
	claims []dra.Claim
	// gang is set if the pod can start only together with other pending pods. decidedWithGang is set once the gang's
	// admission has charged or refused it.
	gang            *pendingGang
	decidedWithGang bool

	// rejection says why quota admission does not let a proposed pod exist.
	rejection string
	// over is the limit that the pod would pass, or nil.
	over *Footprint
	// overDetail says why, for a pod that would be within that limit by itself.
	overDetail string
	// heldBack is set if the limit also keeps the pod off every node, as a gang scheduler's queue does, or a quota
	// that refuses its claim.
	heldBack bool
	// eligible is set if the pod could get a node and is within every limit.
	eligible bool

	// served is set for an injected pod that the existing nodes have room for.
	served bool
	// freshNode is the fresh node that has room for the pod, or nil.
	freshNode *nodeCapacity
}

func newCandidate(t *tenancy, pod *Pod) candidate {
	return candidate{
		Pod:       pod,
		class:     pod.class,
		namespace: t.namespaces[pod.Namespace],
		queues:    t.queuesOf(pod.Namespace, pod.class),
	}
}

func collectPending(in *input, t *tenancy, room *capacity) *pendingPods {
	p := &pendingPods{
		unbound: make([]candidate, len(in.pods.unbound)),
		active:  make([]*candidate, 0, len(in.pods.unbound)),
	}
	for i, pod := range in.pods.unbound {
		p.unbound[i] = newCandidate(t, pod)
		switch why := in.whyIgnored(pod); {
		case why == "":
			p.active = append(p.active, &p.unbound[i])
		case pod.status.ConsumesRequest && in.options.ProvisioningRequests:
			// The injected pods of its request stand for it.
		case pod.status.AwaitsRoom() && !pod.Proposed,
			why == caoptions.NotMarkedUnschedulable && len(pod.placement.Claims) > 0:
			p.deferred = append(p.deferred, &p.unbound[i])
		}
	}
	p.requests, p.requestErrors = injectPods(in, t)
	for _, r := range p.requests {
		p.active = append(p.active, r.pods...)
		p.injected += len(r.pods)
	}

	all := slices.Concat(p.active, p.deferred)
	pods := make([]*placement.Pod, len(all))
	for i, pod := range all {
		pods[i] = &pod.placement
	}
	p.cluster = placement.NewCluster(room.objects, pods)
	for i, pod := range all {
		pod.pending = p.cluster.Pending[i]
		pod.obstacle = p.cluster.ClaimError(pod.pending)
		if why, isFatal := t.whyUnqueued(pod.Pod); isFatal {
			pod.obstacle = why
		}
	}
	p.initial = p.cluster.Simulate()
	return p
}
