package quotaguard

import (
	"fmt"
	"slices"
)

// Excess is pods that exist over their quota and fit a shared group. They get
// no node, but can take the room that is left on nodes added for other pods.
type Excess struct {
	Limit Footprint
	Group string
	Pods  []*Pod
}

func (e Excess) String() string {
	return fmt.Sprintf("pods exist over %s (%s) and fit shared group %s, "+
		"so they can take room on nodes that are added for other pods: %s; "+
		"delete them, or give their tenant a dedicated group",
		e.Limit.Quota, e.Limit.Key, e.Group, someOf(e.Pods))
}

// Excesses returns an Excess for each quota or queue that has such pods.
func (v *Verdict) Excesses() (excesses []Excess) {
	d, unlock := v.lockDemand()
	defer unlock()
	// Pods that are only proposed cannot push those that exist over their quota.
	isProposed := func(pod *Pod) bool { return pod.Proposed }
	if slices.ContainsFunc(d.input.Pods, isProposed) {
		existing := *d.input.Snapshot
		existing.Pods = slices.DeleteFunc(slices.Clone(existing.Pods), isProposed)
		d = measure(&existing, true).demand()
	}
	index := map[*Quota]int{}
	for _, pod := range slices.Concat(d.pods.real(), d.pods.deferred) {
		if pod.over == nil || pod.over.Key == "" || pod.heldBack || pod.obstacle != "" {
			continue
		}
		groups := d.feasibleGroups(pod)
		shared := slices.IndexFunc(groups, func(g *scalingGroup) bool { return !g.Dedicated() && d.couldFit(pod, g) })
		if shared < 0 {
			continue
		}
		i, known := index[pod.over.Quota]
		if !known {
			i = len(excesses)
			index[pod.over.Quota] = i
			excesses = append(excesses, Excess{Limit: *pod.over, Group: groups[shared].Name})
		}
		excesses[i].Pods = append(excesses[i].Pods, pod.Pod)
	}
	return excesses
}
