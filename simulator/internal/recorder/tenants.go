package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// limitKey identifies one limit of a tenant. flavor is empty unless the quota is a ClusterQueue's.
type limitKey struct {
	quota, flavor string
	resource      corev1.ResourceName
}

// limit accumulates a report.Limit. It keeps the exact quantities, which finish formats.
type limit struct {
	report.Limit
	hard, peakUsed, peakFootprint *resource.Quantity
}

// tenant accumulates a report.Tenant.
type tenant struct {
	namespaces  sets.Set[string]
	limits      map[limitKey]*limit
	stranded    corev1.ResourceList
	peakWaiting map[string]int
}

// tenant returns a tenant's record, and creates it on first use. Every tenant that has a record is in the report.
func (r *Recorder) tenant(key nodegroup.Tenant) *tenant {
	if r.tenants[key] == nil {
		r.tenants[key] = &tenant{
			namespaces:  sets.New[string](),
			limits:      map[limitKey]*limit{},
			stranded:    corev1.ResourceList{},
			peakWaiting: map[string]int{},
		}
		r.cover(r.tenants[key], key.Namespace)
	}
	return r.tenants[key]
}

// cover adds namespaces to a tenant.
func (r *Recorder) cover(t *tenant, namespaces ...string) {
	for _, namespace := range namespaces {
		if !t.namespaces.Has(namespace) {
			t.namespaces.Insert(namespace)
			r.tenantsOf[namespace] = append(r.tenantsOf[namespace], t)
		}
	}
}

// tenantOf returns the tenant under which a quota is reported.
func tenantOf(quota *quotaguard.Quota) nodegroup.Tenant {
	if quota.Object.Kind == queues.ClusterQueue {
		return nodegroup.Tenant{ClusterQueue: quota.Object.Name}
	}
	if quota.Selects == nil {
		return nodegroup.Tenant{Namespace: quota.Object.Namespace}
	}
	return nodegroup.Tenant{ClusterQuota: quota.Object.Name}
}

// limit returns the record of a limit, which it creates on first use, and updates its hard value. A queue's quota in
// one flavor is named QUEUE/FLAVOR.
func (r *Recorder) limit(of quotaguard.Footprint) *limit {
	t := r.tenant(tenantOf(of.Quota))
	key := limitKey{of.Quota.Object.Name, of.Flavor, of.Key}
	if t.limits[key] == nil {
		t.limits[key] = &limit{Limit: report.Limit{Quota: path.Join(key.quota, key.flavor), Resource: string(of.Key)}}
	}
	l := t.limits[key]
	if l.hard == nil || !l.hard.Equal(of.Hard) {
		l.hard = new(of.Hard)
		l.Hard.Set(r.seconds(), of.Hard.AsApproximateFloat64())
	}
	return l
}

// track adds a value to a series, and keeps its peak.
func (r *Recorder) track(series *report.Series, peak **resource.Quantity, quantity resource.Quantity) {
	if *peak == nil || quantity.Cmp(**peak) > 0 {
		*peak = new(quantity.DeepCopy())
	}
	series.Set(r.seconds(), quantity.AsApproximateFloat64())
}

// finish returns the limit as the report shows it.
func (l *limit) finish() *report.Limit {
	text := func(quantity *resource.Quantity) string {
		if quantity == nil {
			return ""
		}
		return quantity.String()
	}
	finished := l.Limit
	finished.Limit = text(l.hard)
	finished.PeakUsed = text(l.peakUsed)
	finished.PeakFootprint = text(l.peakFootprint)
	return &finished
}

func (e LimitsChanged) applyTo(r *Recorder) {
	for _, quota := range e.Quotas {
		r.cover(r.tenant(tenantOf(quota.Quota)), quota.Namespaces...)
		for key, hard := range quota.Spec.Hard {
			l := r.limit(quotaguard.Footprint{Quota: quota.Quota, Key: key, Hard: hard})
			r.track(&l.Used, &l.peakUsed, quota.usedOf(key))
		}
	}
	if e.Queues != nil && e.Queues != r.queues {
		r.setQueues(e.Queues)
	}
	for namespace, queue := range e.Queues.LocalQueues {
		r.cover(r.tenant(nodegroup.Tenant{ClusterQueue: queue.Object.Name}), namespace)
	}
	// The quotas may be older than the footprints, which would make a raised limit look exceeded.
	for _, f := range e.Footprints {
		if kind := f.Quota.QueueKind(); kind == "" || kind == queues.ClusterQueue {
			l := r.limit(f)
			r.track(&l.Footprint, &l.peakFootprint, f.Used)
		}
	}
	r.recordStranded(e.Groups)
}

// recordStranded tracks each tenant's peak of stranded quota: what is left when a group is at its ceiling, and is too
// little for another node.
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

// tenantReports returns the report's tenants, sorted by kind and name. neverStarted counts pods by namespace.
func (r *Recorder) tenantReports(neverStarted map[string]int) []*report.Tenant {
	jobsOf := map[payer][]*job{}
	for _, j := range r.countedJobs() {
		jobsOf[r.payerOf(j)] = append(jobsOf[r.payerOf(j)], j)
	}
	bills := r.bills()
	for p := range bills {
		r.tenant(nodegroup.Tenant{Namespace: p.namespace})
	}
	costs, gpuHours := r.costs.totals()
	payersOf := payersByTenant(maps.Keys(jobsOf), maps.Keys(bills), maps.Keys(costs))
	reports := []*report.Tenant{}
	waiting := r.waitingByNamespace()
	for key, t := range r.tenants {
		out := &report.Tenant{
			Name:        key.Name(),
			Kind:        key.Kind(),
			Limits:      []*report.Limit{},
			Stranded:    map[string]string{},
			Waiting:     []report.Waiting{},
			PeakWaiting: t.peakWaiting,
		}
		for _, l := range t.limits {
			out.Limits = append(out.Limits, l.finish())
		}
		slices.SortFunc(out.Limits, func(a, b *report.Limit) int {
			return cmp.Or(strings.Compare(a.Quota, b.Quota), strings.Compare(a.Resource, b.Resource))
		})
		for name, left := range t.stranded {
			out.Stranded[string(name)] = left.String()
		}
		var waits []float64
		for _, namespace := range sets.List(t.namespaces) {
			waits = append(waits, r.waits[namespace]...)
			out.Waiting = append(out.Waiting, waiting[namespace]...)
		}
		out.Waits = report.WaitsOf(waits)
		for namespace := range t.namespaces {
			out.Waits.NeverStarted += neverStarted[namespace]
		}
		out.P95ScaleUpSeconds = r.scaleUps.p95(t.namespaces.UnsortedList())
		// A queue has only the pods that are submitted to it.
		payers := payersOf[key]
		if key.ClusterQueue == "" {
			payers = nil
			for _, namespace := range sets.List(t.namespaces) {
				payers = append(payers, payersOf[nodegroup.Tenant{Namespace: namespace}]...)
			}
		}
		var jobs []*job
		for _, p := range payers {
			jobs = append(jobs, jobsOf[p]...)
		}
		out.Jobs = r.summarize(jobs)
		out.Cost, out.GPUHours = costs.sum(payers), gpuHours.sum(payers)
		out.Bill = bills.sum(payers)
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

// warnOfUnlimitedTenants warns if some tenants of a trace have no quota while others have one. The cause is often a
// name that the trace and the manifests spell differently.
func (r *Recorder) warnOfUnlimitedTenants() {
	limited, unlimited := sets.New[string](), sets.New[string]()
	for key, t := range r.tenants {
		if len(t.limits) > 0 || key.ClusterQueue != "" {
			maps.Copy(limited, t.namespaces)
		}
	}
	for _, j := range r.jobs.submitted {
		if j.Replayed && j.LocalQueue == "" && !limited.Has(j.Namespace) {
			unlimited.Insert(j.Namespace)
		}
	}
	limited.Delete("")
	if len(limited) > 0 && len(unlimited) > 0 {
		const format = "these tenants of a trace have no quota, so nothing limits them: %s; these have one: %s"
		text := fmt.Sprintf(format, display.FirstFew(sets.List(unlimited)), display.FirstFew(sets.List(limited)))
		BadInput(text).applyTo(r)
	}
}
