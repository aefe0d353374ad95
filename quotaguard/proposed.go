package quotaguard

import (
	"fmt"
	"slices"
)

// rejectProposed finds the proposed pods that quota admission would not let exist. It comes before the demand
// rule's own admission, since here every pod that exists is charged, whether or not it can ever run.
func (d *demand) rejectProposed() {
	if !slices.ContainsFunc(d.pods.unbound, func(pod *Pod) bool { return pod.Proposed }) {
		return
	}
	a := newAdmission(d.cluster)
	for i := range d.unbound {
		if pod := &d.unbound[i]; !pod.Proposed && pod.nodeWithRoomTaken() == "" && pod.isCharged(d.Now) {
			a.chargeQuotas(pod, nil)
		}
	}
	for _, q := range d.quotas {
		if i := slices.Index(q.keys, countPods); i >= 0 && len(q.scopes) == 0 {
			for namespace := range q.covers {
				a.accounts[q.index].used[i] += int64(d.FinishedPods[namespace])
			}
		}
	}
	for i := range d.unbound {
		if pod := &d.unbound[i]; pod.Proposed {
			a.create(pod)
		}
	}
}

// create charges a proposed pod, or notes why it is rejected.
func (a *admission) create(pod *candidate) {
	quotas := pod.namespace.allQuotas()
	for _, q := range quotas {
		if err := evaluator.Constraints(q.keys, pod.shape.Pod); err != nil && q.inScope(pod.shape) {
			pod.rejection = fmt.Sprintf("%s: it %v", q, err)
			return
		}
	}
	// A quota that cannot be read has no key, and is left to the demand rule.
	if over := a.checkQuotas(quotas, pod.shape, nil); over != nil && over.Key != "" {
		pod.over, pod.rejection = over, Limit{Footprint: *over}.String()
		return
	}
	a.chargeQuotas(pod, nil)
}

func (pod *candidate) rejected() Wait {
	return Wait{Pod: pod.Pod, Reason: RejectedAtAdmission, Detail: pod.rejection, Limit: pod.over}
}
