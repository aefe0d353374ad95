package controllers

import (
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/gang"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// TakeWaits returns why the pods of each workload wait, for the workloads where that has changed since the last
// call. One that no longer waits has no rows.
func (m *Manager) TakeWaits() recorder.WaitsChanged {
	var changes recorder.WaitsChanged
	for _, w := range m.waitsChanged.Take() {
		rows := m.waitingRows(w)
		if len(rows) == 0 && !w.isReportedWaiting {
			continue
		}
		if changes == nil {
			changes = recorder.WaitsChanged{}
		}
		changes[w.uid] = rows
		w.isReportedWaiting = len(rows) > 0
	}
	return changes
}

// RefreshWaits makes the next TakeWaits describe every workload.
func (m *Manager) RefreshWaits() {
	for _, w := range m.ownersOldestFirst(func(*owner) bool { return true }) {
		m.waitsChanged.Add(w)
	}
}

// waitingRows returns a row for each set whose pods do not exist, and for each pending pod whose reason is known.
func (m *Manager) waitingRows(w *owner) (rows []report.Waiting) {
	add := func(name string, count int, reason quotaguard.Reason, detail string) {
		rows = append(rows, report.Waiting{
			Namespace: w.key.Namespace, Pod: name, Count: count, Reason: reason, Detail: detail, Job: w.uid,
		})
	}
	if w.refusal != "" {
		add(w.key.Name, 1, quotaguard.RejectedAtAdmission, w.refusal)
	}
	name := w.key.Kind + " " + w.key.Name
	for _, s := range w.sets {
		switch {
		case s.request != nil && s.request.IsWaiting():
			add(name, s.Wanted(), quotaguard.Queued, m.config.Queues.WhyWaiting(s.request))
		case s.blockedClass != nil:
			count := s.missingPods()
			if w.gang != nil {
				count = gangSize(w)
			}
			wait := m.whyBlocked(s)
			add(name, count, wait.Reason, wait.Detail)
		case w.gang != nil && w.gang.retry != nil && len(s.pods) == 0:
			add(name, s.Wanted(), w.gang.stuck, gang.GaveUp)
		}
	}
	for p := range w.allPods {
		if p.Wait != nil {
			add(p.Name, 1, p.Wait.Reason, p.Wait.Detail)
		}
	}
	return rows
}

// whyBlocked explains why a set has not created the pods that it lacks. A gang that lacks nodes may be short of quota
// too by now. Its explanation stays with the nodes, because nothing would withdraw one about the quota.
func (m *Manager) whyBlocked(s *podSet) quotaguard.Wait {
	if s.blockedKey.lacksNodes() {
		wait, g := m.config.Gangs.WhyWaiting(s.owner.gang.members)
		// The cause may have changed since its refusal, and its key must have the one that is reported.
		m.requeueByCause(s, wait.Reason, g)
		return wait
	}
	if err := m.config.Quotas.CheckAll(s.neededAtOnce()); err != nil {
		return quotaguard.Wait{Reason: quotaguard.RejectedAtAdmission, Detail: err.Error()}
	}
	return quotaguard.Wait{Reason: quotaguard.RejectedAtAdmission, Detail: "its controller has yet to try again"}
}

func gangSize(w *owner) (size int) {
	for _, members := range w.gang.members {
		size += members.Count
	}
	return size
}
