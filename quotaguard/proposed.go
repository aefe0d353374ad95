package quotaguard

import (
	"fmt"
	"slices"
)

// rejectProposed marks the proposed pods that quota admission would not let exist. Unlike the demand rule's own
// admission, it charges every pod that exists, whether or not that can ever run, as the API server does.
func rejectProposed(m *measurement, pods *pendingPods) {
	in := m.input
	if !slices.ContainsFunc(in.pods.unbound, func(pod *Pod) bool { return pod.Proposed }) {
		return
	}
	a := newAdmission(in, m.tenancy, m.footprints)
	for i := range pods.unbound {
		if pod := &pods.unbound[i]; !pod.Proposed && pod.boundOrNominatedNode() == "" && pod.isCharged(in.Now) {
			a.chargeQuotas(pod, nil)
		}
	}
	for _, q := range m.tenancy.quotas {
		if i := slices.Index(q.keys, countPods); i >= 0 && len(q.scopes) == 0 {
			for namespace := range q.covers {
				a.account(q).used[i] += int64(in.FinishedPods[namespace])
			}
		}
	}
	for i := range pods.unbound {
		if pod := &pods.unbound[i]; pod.Proposed {
			a.create(pod)
		}
	}
}

// create charges a proposed pod to its quotas, or records why the API server would reject it.
func (a *admission) create(pod *candidate) {
	quotas := pod.namespace.allQuotas()
	for _, q := range quotas {
		if err := evaluator.Constraints(q.keys, pod.class.Pod); err != nil && q.inScope(pod.class) {
			pod.rejection = fmt.Sprintf("%s: it %v", q, err)
			return
		}
	}
	// The refusal of a quota that cannot be read has no key. Such a quota is left to the demand rule.
	if over := a.checkQuotas(quotas, pod.class, nil); over != nil && over.Key != "" {
		pod.over = over
		pod.rejection = Limit{Footprint: *over}.String()
		return
	}
	a.chargeQuotas(pod, nil)
}
