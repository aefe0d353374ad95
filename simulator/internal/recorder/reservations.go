package recorder

import (
	"maps"
	"slices"
)

// This file ends the cost of reservations with the trace. After the last submission, a node that only its group's
// minSize keeps is paid for only while it runs a pod. One long job would otherwise bill the whole reservation for as
// long as it runs, although a real cluster would have other jobs then.

// endTrace notes that the last job of the traces has been submitted.
func (c *costs) endTrace() {
	c.hasTraceEnded = true
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		if n := c.nodes[name]; n.group != nil && n.group.minSize > 0 {
			n.group.reservable = append(n.group.reservable, n)
		}
	}
	for _, group := range c.report.Groups {
		c.updateWaivers(c.groups[group.Name])
	}
}

// addReservable follows a node that has joined its group.
func (c *costs) addReservable(n *paidNode) {
	if c.hasTraceEnded && n.group.minSize > 0 {
		n.group.reservable = append(n.group.reservable, n)
		c.updateWaivers(n.group)
	}
}

// removeReservable follows a node that is about to leave its group.
func (c *costs) removeReservable(n *paidNode) {
	c.setWaived(n, false)
	n.group.reservable = slices.DeleteFunc(n.group.reservable, func(other *paidNode) bool { return other == n })
	c.updateWaivers(n.group)
}

// updateWaivers waives the cost of as many of a group's idle nodes as it needs to reach its minSize. The autoscaler may
// remove the other idle ones, so those are paid for until it does. group may be nil.
func (c *costs) updateWaivers(group *pricedGroup) {
	if group == nil {
		return
	}
	toWaive := group.minSize
	for _, n := range group.reservable {
		if n.workPods > 0 {
			toWaive--
		}
	}
	for _, n := range group.reservable {
		c.setWaived(n, n.workPods == 0 && toWaive > 0)
		if n.isWaived {
			toWaive--
		}
	}
}

func (c *costs) setWaived(n *paidNode, isWaived bool) {
	if n.isWaived == isWaived {
		return
	}
	c.settleNode(n)
	n.isWaived = isWaived
	if isWaived {
		c.paidGPUs.add(c.now, -n.group.gpus)
	} else {
		c.paidGPUs.add(c.now, n.group.gpus)
	}
}
