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

// mostWaitingRows is how many rows of waiting pods a report's tenants share.
const mostWaitingRows = 10_000

// WaitsChanged says why the pods of some jobs or controllers now wait, by their UID. One with no rows does not.
type WaitsChanged map[types.UID][]report.Waiting

// waiting is the pods that wait at present.
type waiting struct {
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
	var grown []string
	for uid, rows := range e {
		r.waiting.count(r.waiting.rows[uid], -1)
		r.waiting.count(rows, 1)
		if r.waiting.rows[uid] = rows; len(rows) == 0 {
			delete(r.waiting.rows, uid)
		}
		for _, row := range rows {
			grown = append(grown, row.Namespace)
		}
		r.jobs.explain(uid, rows, r.now)
	}
	for reason, count := range r.waiting.total {
		series := r.report.Pending[string(reason)]
		series.Set(r.seconds(), float64(count))
		r.report.Pending[string(reason)] = series
	}
	slices.Sort(grown)
	for _, namespace := range slices.Compact(grown) {
		r.tenant(nodegroup.Tenant{Namespace: namespace})
		for _, t := range r.tenantsOf[namespace] {
			r.notePeakWaiting(t)
		}
	}
}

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

// replaceWaiting takes all the rows that there are.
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

// Waiting lists the pods that wait, as far as it has been told.
func (r *Recorder) Waiting() []report.Waiting {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting.sorted()
}

// waitingByNamespace folds the rows that a namespace has beyond its share into one for each reason.
func (r *Recorder) waitingByNamespace() map[string][]report.Waiting {
	all, byNamespace := r.waiting.sorted(), map[string][]report.Waiting{}
	share := len(all)
	if share > mostWaitingRows {
		share = max(mostWaitingRows/len(r.waiting.byNamespace), 10)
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
