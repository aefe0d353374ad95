package recorder

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// tenant gathers a report.Tenant.
type tenant struct {
	namespaces  sets.Set[string]
	limits      map[[2]string]*report.Limit
	stranded    corev1.ResourceList
	waiting     []report.Waiting
	peakWaiting map[string]int
}

func (r *Recorder) tenant(key nodegroup.Tenant) *tenant {
	if r.tenants[key] == nil {
		r.tenants[key] = &tenant{
			namespaces:  sets.New(key.Namespace),
			limits:      map[[2]string]*report.Limit{},
			stranded:    corev1.ResourceList{},
			peakWaiting: map[string]int{},
		}
	}
	return r.tenants[key]
}

func tenantOf(quota *quotaguard.Quota) nodegroup.Tenant {
	if quota.Object.Kind == queues.ClusterQueue {
		return nodegroup.Tenant{ClusterQueue: quota.Object.Name}
	}
	if quota.Selects == nil {
		return nodegroup.Tenant{Namespace: quota.Object.Namespace}
	}
	return nodegroup.Tenant{ClusterQuota: quota.Object.Name}
}

// limit names a queue's quota in one flavor QUEUE/FLAVOR.
func (r *Recorder) limit(quota *quotaguard.Quota, flavor string, key corev1.ResourceName) *report.Limit {
	t, id := r.tenant(tenantOf(quota)), [2]string{path.Join(quota.Object.Name, flavor), string(key)}
	if t.limits[id] == nil {
		t.limits[id] = &report.Limit{Quota: id[0], Resource: id[1]}
	}
	return t.limits[id]
}

// track adds a value to a series, and keeps the text of its peak.
func track(series *report.Series, peak *string, at float64, quantity resource.Quantity) {
	value := quantity.AsApproximateFloat64()
	if *peak == "" || value > series.Peak() {
		*peak = quantity.String()
	}
	series.Set(at, value)
}

func (r *Recorder) recordLimits(s Sample) {
	at := r.seconds()
	for _, quota := range s.Quotas {
		r.tenant(tenantOf(quota.Quota)).namespaces.Insert(quota.Namespaces...)
		for key, hard := range quota.Spec.Hard {
			l := r.limit(quota.Quota, "", key)
			l.Limit = hard.String()
			l.Hard.Set(at, hard.AsApproximateFloat64())
			track(&l.Used, &l.PeakUsed, at, quota.Used[key])
		}
	}
	for namespace, queue := range s.Queues.LocalQueues {
		r.tenant(nodegroup.Tenant{ClusterQueue: queue.Object.Name}).namespaces.Insert(namespace)
	}
	for _, f := range s.Footprints {
		if kind := f.Quota.Object.Kind; kind == queues.Cohort || kind == queues.VolcanoQueue {
			continue
		}
		l := r.limit(f.Quota, f.Flavor, f.Key)
		l.Limit = f.Hard.String()
		// s.Quotas may be older than the footprints, which would make a raised limit look exceeded.
		l.Hard.Set(at, f.Hard.AsApproximateFloat64())
		track(&l.Footprint, &l.PeakFootprint, at, f.Used)
	}
}

func (r *Recorder) recordTenantsWaiting() {
	byNamespace := map[string][]report.Waiting{}
	for _, w := range r.waiting {
		r.tenant(nodegroup.Tenant{Namespace: w.Namespace})
		byNamespace[w.Namespace] = append(byNamespace[w.Namespace], w)
	}
	for _, t := range r.tenants {
		t.waiting = []report.Waiting{}
		for _, namespace := range sets.List(t.namespaces) {
			t.waiting = append(t.waiting, byNamespace[namespace]...)
		}
		counts := map[string]int{}
		for _, w := range t.waiting {
			counts[string(w.Reason)] += w.Count
			t.peakWaiting[string(w.Reason)] = max(t.peakWaiting[string(w.Reason)], counts[string(w.Reason)])
		}
	}
}

// recordStranded keeps the most that a tenant could not spend on a group at its ceiling.
func (r *Recorder) recordStranded(groups []quotaguard.GroupVerdict) {
	for _, g := range groups {
		if g.Headroom > 0 || g.Limit.Rule != quotaguard.Ceiling || g.Limit.Quota == nil {
			continue
		}
		payer := tenantOf(g.Limit.Quota)
		if g.Limit.Quota.Object.Kind == queues.Cohort {
			payer = nodegroup.Tenant{ClusterQueue: r.groups[g.Name].Tenant}
		}
		t := r.tenant(payer)
		for name, left := range g.Stranded {
			if left.Cmp(t.stranded[name]) > 0 {
				t.stranded[name] = left
			}
		}
	}
}

func (r *Recorder) tenantReports() []*report.Tenant {
	jobsOf := map[payer][]*job{}
	for _, j := range r.jobs.submitted {
		jobsOf[r.payerOf(j)] = append(jobsOf[r.payerOf(j)], j)
	}
	reports := []*report.Tenant{}
	for key, t := range r.tenants {
		out := &report.Tenant{
			Name:        key.Name(),
			Kind:        key.Kind(),
			Limits:      slices.AppendSeq([]*report.Limit{}, maps.Values(t.limits)),
			Stranded:    map[string]string{},
			Waiting:     append([]report.Waiting{}, t.waiting...),
			PeakWaiting: t.peakWaiting,
		}
		slices.SortFunc(out.Limits, func(a, b *report.Limit) int {
			return cmp.Or(strings.Compare(a.Quota, b.Quota), strings.Compare(a.Resource, b.Resource))
		})
		for name, left := range t.stranded {
			out.Stranded[string(name)] = left.String()
		}
		var waits []float64
		for namespace := range t.namespaces {
			waits = append(waits, r.waits[namespace]...)
		}
		out.Waits = report.WaitsOf(waits)
		// A queue has only the pods that are submitted to it.
		has := func(p payer) bool {
			if key.ClusterQueue != "" {
				return p.queue == key.ClusterQueue
			}
			return t.namespaces.Has(p.namespace)
		}
		var jobs []*job
		for p, some := range jobsOf {
			if has(p) {
				jobs = append(jobs, some...)
			}
		}
		out.Jobs = summarize(jobs)
		out.Cost, out.GPUHours = r.costs.sum(has)
		if use := r.costs.gpusByNamespace[key.Namespace]; use != nil {
			out.GPUs = use.series
		}
		reports = append(reports, out)
	}
	slices.SortFunc(reports, func(a, b *report.Tenant) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return reports
}
