package controllers

import (
	"github.com/quotamark/quotamark/quotaguard"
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
	for _, w := range m.ownersOldestFirst() {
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
	for _, s := range w.sets {
		if s.request != nil && s.request.IsWaiting() {
			add(w.key.Kind+" "+w.key.Name, s.Wanted(), quotaguard.Queued, m.config.Queues.WhyWaiting(s.request))
		} else if s.blockedClass != nil {
			if err := m.config.Quotas.Check(s.blockedClass); err != nil {
				add(w.key.Kind+" "+w.key.Name, s.missingPods(), quotaguard.RejectedAtAdmission, err.Error())
			}
		}
	}
	for p := range w.allPods {
		if p.Wait != nil {
			add(p.Name, 1, p.Wait.Reason, p.Wait.Detail)
		}
	}
	return rows
}
