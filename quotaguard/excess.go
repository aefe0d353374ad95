package quotaguard

import (
	"fmt"
	"slices"
)

// Excess is pods that exist over their quota and fit a shared group. The guard
// decides about nodes, not placement, so they can take a node that was added for
// an eligible pod, which then earns another.
type Excess struct {
	Limit Footprint
	Group string
	Pods  []*Pod
}

func (e Excess) String() string {
	return fmt.Sprintf("pods exist over %s (%s) and fit shared group %s, so they can take nodes that are added for other pods: %s; delete them, or give their tenant a dedicated group",
		e.Limit.Quota, e.Limit.Key, e.Group, someOf(e.Pods))
}

// Excesses lists the quotas that have such pods.
func (v *Verdict) Excesses() (excesses []Excess) {
	d, unlock := v.lockDemand()
	defer unlock()
	// Pods that are only proposed cannot push those that exist over their quota.
	if isProposed := func(pod *Pod) bool { return pod.Proposed }; slices.ContainsFunc(d.Pods, isProposed) {
		existing := *d.Snapshot
		existing.Pods = slices.DeleteFunc(slices.Clone(d.Pods), isProposed)
		d = newDemand(measure(&existing))
	}
	index := map[*Quota]int{}
	for _, pod := range d.pending {
		if pod.over == nil || pod.claim != "" {
			continue
		}
		shared := slices.IndexFunc(d.sites, func(s *site) bool { return !s.Dedicated() && pod.kind.fits(s) })
		if shared < 0 {
			continue
		}
		i, known := index[pod.over.Quota]
		if !known {
			i, index[pod.over.Quota] = len(excesses), len(excesses)
			excesses = append(excesses, Excess{Limit: *pod.over, Group: d.sites[shared].Name})
		}
		excesses[i].Pods = append(excesses[i].Pods, pod.Pod)
	}
	return excesses
}
