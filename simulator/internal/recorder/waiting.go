package recorder

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// maxWaitingRows is about how many rows of waiting pods a report lists, over all namespaces.
const maxWaitingRows = 10_000

// WaitsChanged replaces the waiting pods of some jobs or controllers, by their UID. An entry with no rows means that
// none of its pods waits any longer.
type WaitsChanged map[types.UID][]report.Waiting

// waiting holds the pods that wait at present.
type waiting struct {
	// rows holds them by the UID of their job or controller.
	rows map[types.UID][]report.Waiting
	// total and byNamespace count them by reason.
	total       map[quotaguard.Reason]int
	byNamespace map[string]map[quotaguard.Reason]int
}

func newWaiting() waiting {
	return waiting{
		rows:        map[types.UID][]report.Waiting{},
		total:       map[quotaguard.Reason]int{},
		byNamespace: map[string]map[quotaguard.Reason]int{},
	}
}

// count adds rows to the counts if sign is 1, and subtracts them if it is -1.
func (w *waiting) count(rows []report.Waiting, sign int) {
	for _, row := range rows {
		if w.byNamespace[row.Namespace] == nil {
			w.byNamespace[row.Namespace] = map[quotaguard.Reason]int{}
		}
		w.total[row.Reason] += sign * row.Count
		w.byNamespace[row.Namespace][row.Reason] += sign * row.Count
	}
}

func (e WaitsChanged) applyTo(r *Recorder) {
	var affected []string
	for uid, rows := range e {
		r.waiting.count(r.waiting.rows[uid], -1)
		r.waiting.count(rows, 1)
		r.waiting.rows[uid] = rows
		if len(rows) == 0 {
			delete(r.waiting.rows, uid)
		}
		for _, row := range rows {
			affected = append(affected, row.Namespace)
		}
		r.jobs.setWaitReason(uid, rows, r.now)
	}
	for reason, count := range r.waiting.total {
		series := r.report.Pending[string(reason)]
		series.Set(r.seconds(), float64(count))
		r.report.Pending[string(reason)] = series
	}
	slices.Sort(affected)
	for _, namespace := range slices.Compact(affected) {
		r.tenant(nodegroup.Tenant{Namespace: namespace})
		for _, t := range r.tenantsOf[namespace] {
			r.notePeakWaiting(t)
		}
	}
}

// notePeakWaiting raises a tenant's peak for each reason to the number of its pods that now wait for it.
func (r *Recorder) notePeakWaiting(t *tenant) {
	for reason := range r.waiting.total {
		count := 0
		for namespace := range t.namespaces {
			count += r.waiting.byNamespace[namespace][reason]
		}
		if count > t.peakWaiting[string(reason)] {
			t.peakWaiting[string(reason)] = count
		}
	}
}

// replaceWaiting replaces all waiting pods with the given rows, which it sorts in place.
func (r *Recorder) replaceWaiting(rows []report.Waiting) {
	changed := WaitsChanged{}
	for uid := range r.waiting.rows {
		changed[uid] = nil
	}
	slices.SortFunc(rows, byName)
	for _, row := range rows {
		changed[row.Job] = append(changed[row.Job], row)
	}
	changed.applyTo(r)
}

// byName orders rows by namespace and pod, and breaks ties by the other fields so that the order is deterministic.
func byName(a, b report.Waiting) int {
	return cmp.Or(
		strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Pod, b.Pod),
		cmp.Compare(a.Reason, b.Reason), strings.Compare(a.Detail, b.Detail), a.Count-b.Count,
	)
}

func (w *waiting) sorted() []report.Waiting {
	rows := slices.Concat(slices.Collect(maps.Values(w.rows))...)
	slices.SortFunc(rows, byName)
	return rows
}

// Waiting lists the pods that wait as of the latest event, sorted by namespace and name.
func (r *Recorder) Waiting() []report.Waiting {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting.sorted()
}

// waitingByNamespace groups the waiting pods by namespace for the report. Where a namespace has more than its share of
// maxWaitingRows, the rest are merged into one row for each reason.
func (r *Recorder) waitingByNamespace() map[string][]report.Waiting {
	all := r.waiting.sorted()
	byNamespace := map[string][]report.Waiting{}
	share := len(all)
	if share > maxWaitingRows {
		share = max(maxWaitingRows/len(r.waiting.byNamespace), 10)
	}
	for _, row := range all {
		rows := byNamespace[row.Namespace]
		if len(rows) >= share {
			hasReason := func(other report.Waiting) bool { return other.Reason == row.Reason }
			if i := slices.IndexFunc(rows[share:], hasReason); i >= 0 {
				rows[share+i].Count += row.Count
				continue
			}
			row.Pod = "further pods"
		}
		byNamespace[row.Namespace] = append(rows, row)
	}
	return byNamespace
}
