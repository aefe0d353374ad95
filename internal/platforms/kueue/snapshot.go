package kueue

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/queues"
)

// This file is for a caller that looks at one moment of a cluster, as plan does.

// AddAdmittedPods adds a workload that Kueue has admitted before, of which only the pods are known. If it is preempted,
// it is not admitted again.
func (s *Scheduler) AddAdmittedPods(w *Workload, q *queues.Queue, admitted time.Time, pods []queues.PodUsage) {
	for _, pod := range pods {
		s.usage.Charge(q, pod, func(fr queues.FlavorResource, amount int64) { w.charges = w.charges.plus(fr, amount) })
	}
	s.charge(s.nodes[q], w.charges, -1)
	w.Queue, w.admitted, w.created, w.timestamp = q, admitted, admitted, admitted
	w.err = errors.New("it is preempted")
	w.startAdmission(admitted, true)
	s.hold(w)
}

// Submit groups members into workloads, and adds those. Members with the same namespace and pod group are one workload,
// and any other member is a workload by itself. The workloads get serial numbers from firstSerial on, and the outcomes
// are indexed like members. Nothing is admitted until Schedule is called, so read the outcomes after that.
func (s *Scheduler) Submit(members []Member, firstSerial uint64) []Outcome {
	var indexes [][]int
	groups := map[types.NamespacedName]int{}
	for i, m := range members {
		group := PodGroupOf(m.Meta)
		if known, found := groups[group]; found && group.Name != "" {
			indexes[known] = append(indexes[known], i)
			continue
		}
		groups[group] = len(indexes)
		indexes = append(indexes, []int{i})
	}
	outcomes := make([]Outcome, len(members))
	for n, ofWorkload := range indexes {
		group := make([]Member, len(ofWorkload))
		for i, index := range ofWorkload {
			group[i] = members[index]
		}
		w := &Workload{Serial: firstSerial + uint64(n)}
		for i, outcome := range s.admission.Prepare(w, group) {
			outcomes[ofWorkload[i]] = outcome
		}
		s.Add(w)
	}
	return outcomes
}
