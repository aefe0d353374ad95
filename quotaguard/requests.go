package quotaguard

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
)

// maxImagined bounds the pods of all ProvisioningRequests and CapacityBuffers together.
const maxImagined = 200_000

// request is a ProvisioningRequest or a CapacityBuffer, with the pods that cluster-autoscaler imagines for it.
type request struct {
	provisioning.Demand
	pods []*candidate
}

// imaginePods adds the requests' pods to the pending ones, after them.
func (c *cluster) imaginePods() {
	var demands []provisioning.Demand
	demands, c.requestErrors = c.Requests.Demands(c.options)
	var reader PodReader
	total := 0
	for _, demand := range demands {
		if total+demand.Pods() > maxImagined {
			err := fmt.Errorf("%s %s/%s is left out: all requests together are limited to %d pods",
				demand.Object.Kind, demand.Object.Namespace, demand.Object.Name, maxImagined)
			c.requestErrors = append(c.requestErrors, err)
			continue
		}
		total += demand.Pods()
		r := &request{Demand: demand}
		for _, set := range demand.PodSets {
			first, _ := reader.Read(set.Pod) // it has no phase
			first.status.request = r
			for range set.Count {
				pod := *first
				pod.Name = fmt.Sprintf("%s-%d", first.Name, len(r.pods))
				r.pods = append(r.pods, new(c.candidateOf(&pod)))
			}
		}
		if r.Provisioned {
			r.pods = r.pods[min(c.boundConsumers(r), len(r.pods)):]
		}
		c.imagined += len(r.pods)
		c.requests, c.pending = append(c.requests, r), append(c.pending, r.pods...)
	}
}

// boundConsumers counts the real pods that have taken a part of a request's room and quota.
func (c *cluster) boundConsumers(r *request) (count int) {
	for charge, pods := range c.usage.byNamespace[r.Object.Namespace] {
		if charge.shape.consumes == r.Object.Name {
			count += pods
		}
	}
	return count
}

// isImagined reports whether a pod exists only in cluster-autoscaler's memory.
func (p *Pod) isImagined() bool { return p.status != nil && p.status.request != nil }

// admitRequests follows admitPods.
func (d *demand) admitRequests() {
	for _, r := range d.requests {
		if len(r.pods) == 0 {
			continue
		}
		if r.Atomic && !r.Provisioned && !d.couldServe(r) {
			for _, pod := range r.pods {
				pod.obstacle = cmp.Or(pod.obstacle, "no group can add the nodes for all the pods of its request")
			}
			continue
		}
		undo := d.admission.checkpoint(r.pods[0].namespace)
		var over *Footprint
		for _, pod := range r.pods {
			if r.Provisioned || (pod.obstacle == "" && (r.Atomic || len(d.groupsWithRoom(pod)) > 0)) {
				pod.over = d.admission.admit(pod)
				pod.eligible = pod.over == nil && pod.obstacle == ""
			}
			over = cmp.Or(over, pod.over)
		}
		if over != nil && r.Atomic && !r.Provisioned {
			undo()
			for _, pod := range r.pods {
				pod.over, pod.eligible = over, false
			}
		}
		if i := slices.IndexFunc(r.pods, func(pod *candidate) bool { return pod.over != nil }); i >= 0 && !r.Provisioned {
			d.overQuota = append(d.overQuota, r.pods[i])
		}
	}
}

// couldServe is false if a request is too large even with every node and every group's room to itself.
// It must then not use up its tenant's quota, since cluster-autoscaler tries it for days.
func (d *demand) couldServe(r *request) bool {
	left := make([]*placement.PendingPod, len(r.pods))
	for i, pod := range r.pods {
		if left[i] = pod.pending; pod.obstacle != "" {
			return false
		}
	}
	s := d.initial.Fork()
	left = s.NewPacker(placementsOf(d.openNodes())...).PlaceAll(left, nil, nil)
	for _, g := range d.groups {
		if room := g.room().nodes; room > 0 && len(left) > 0 {
			placed := sets.New[*placement.PendingPod]()
			s.Estimate(g.newNode, left, room, func(pod *placement.PendingPod, _ int) { placed.Insert(pod) })
			left = slices.DeleteFunc(left, placed.Has)
		}
	}
	return len(left) == 0
}

func (d *demand) openNodes() (nodes []*node) {
	for _, g := range d.groups {
		nodes = slices.Concat(nodes, g.settled, g.fresh)
	}
	for i := range d.ungrouped {
		if n := &d.ungrouped[i]; n.up && !n.cordoned {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// useRoomForRequests puts their pods on the nodes that there are, since no scheduler has tried that. Booked
// requests come before the real pods, and the others after.
func (d *demand) useRoomForRequests(booked bool) {
	var pods []*placement.PendingPod
	for _, r := range d.requests {
		for _, pod := range r.pods {
			if r.Provisioned == booked && pod.obstacle == "" && (booked || pod.over == nil) {
				pods, pod.served = append(pods, pod.pending), booked
			}
		}
	}
	if len(pods) == 0 {
		return
	}
	nodes := d.openNodes()
	d.afterFresh.NewPacker(placementsOf(nodes)...).PlaceAll(pods, nil, func(pending *placement.PendingPod, i int) {
		if pod := d.pending[pending.Index]; nodes[i].starting {
			pod.freshNode = nodes[i]
		} else {
			pod.served = true
		}
	})
	for _, pending := range pods {
		if pod := d.pending[pending.Index]; pod.eligible && !pod.served && pod.freshNode == nil {
			d.unplaced = append(d.unplaced, pending)
		}
	}
}
