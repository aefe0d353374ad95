package recorder

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

type tenantKey = nodegroup.Tenant

// tenant gathers a report.Tenant.
type tenant struct {
	namespaces  sets.Set[string]
	limits      map[[2]string]*report.Limit
	stranded    corev1.ResourceList
	waiting     []report.Waiting
	peakWaiting map[string]int
}

func (r *Recorder) tenant(key tenantKey) *tenant {
	if r.tenants[key] == nil {
		r.tenants[key] = &tenant{
			namespaces: sets.New(key.Namespace), limits: map[[2]string]*report.Limit{}, stranded: corev1.ResourceList{}, peakWaiting: map[string]int{},
		}
	}
	return r.tenants[key]
}

func tenantOf(quota *quotaguard.Quota) tenantKey {
	if quota.Selects == nil {
		return tenantKey{Namespace: quota.Object.Namespace}
	}
	return tenantKey{ClusterQuota: quota.Object.Name}
}

func (r *Recorder) limit(quota *quotaguard.Quota, key corev1.ResourceName) *report.Limit {
	t, id := r.tenant(tenantOf(quota)), [2]string{quota.Object.Name, string(key)}
	if t.limits[id] == nil {
		t.limits[id] = &report.Limit{Quota: id[0], Resource: id[1]}
	}
	return t.limits[id]
}

// usage is what each quota's status says is used.
func (r *Recorder) usage(ctx context.Context, client dynamic.Interface) map[types.UID]corev1.ResourceList {
	usage := map[types.UID]corev1.ResourceList{}
	for _, object := range r.quotaStore.List() {
		quota := object.(*corev1.ResourceQuota)
		usage[quota.UID] = quota.Status.Used
	}
	for _, kind := range source.ClusterKinds() {
		list, err := client.Resource(kind.Resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			continue // not installed, or the next sample will have it
		}
		for _, item := range list.Items {
			used, _, _ := unstructured.NestedStringMap(item.Object, "status", "total", "used")
			usage[item.GetUID()] = corev1.ResourceList{}
			for key, text := range used {
				usage[item.GetUID()][corev1.ResourceName(key)], _ = resource.ParseQuantity(text)
			}
		}
	}
	return usage
}

// track adds a value to a series, and keeps the text of its peak.
func track(series *report.Series, peak *string, at float64, quantity resource.Quantity) {
	value := quantity.AsApproximateFloat64()
	if *peak == "" || value > series.Peak() {
		*peak = quantity.String()
	}
	series.Set(at, value)
}

func (r *Recorder) recordTenants(at float64, verdict *quotaguard.Verdict, listing *directory.Listing, usage map[types.UID]corev1.ResourceList, waiting []report.Waiting) {
	for i := range listing.Quotas {
		quota := &listing.Quotas[i]
		r.tenant(tenantOf(quota)).namespaces.Insert(listing.Covered(quota)...)
		for key, hard := range quota.Spec.Hard {
			l := r.limit(quota, key)
			l.Limit = hard.String()
			l.Hard.Set(at, hard.AsApproximateFloat64())
			track(&l.Used, &l.PeakUsed, at, usage[quota.Object.UID][key])
		}
	}
	for _, f := range verdict.Footprints() {
		l := r.limit(f.Quota, f.Key)
		// The listing may be a moment older, and must not make a raised limit look passed.
		l.Hard.Set(at, f.Hard.AsApproximateFloat64())
		track(&l.Footprint, &l.PeakFootprint, at, f.Used)
	}
	byNamespace := map[string][]report.Waiting{}
	for _, w := range waiting {
		r.tenant(tenantKey{Namespace: w.Namespace})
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
	r.recordStranded(verdict)
}

// recordStranded keeps the most that a tenant could not spend on a group at its ceiling.
func (r *Recorder) recordStranded(verdict *quotaguard.Verdict) {
	for _, g := range verdict.Groups {
		if g.Headroom > 0 || g.Limit.Rule != quotaguard.Ceiling {
			continue
		}
		t := r.tenant(tenantOf(g.Limit.Quota))
		for name, left := range g.Stranded {
			if left.Cmp(t.stranded[name]) > 0 {
				t.stranded[name] = left
			}
		}
	}
}

func (r *Recorder) tenantReports() []*report.Tenant {
	for namespace := range r.waits {
		r.tenant(tenantKey{Namespace: namespace})
	}
	reports := []*report.Tenant{}
	for key, t := range r.tenants {
		out := &report.Tenant{
			Name: key.Name(), Kind: "namespace", Limits: slices.AppendSeq([]*report.Limit{}, maps.Values(t.limits)),
			Stranded: map[string]string{}, Waiting: append([]report.Waiting{}, t.waiting...), PeakWaiting: t.peakWaiting,
		}
		if key.ClusterQuota != "" {
			out.Kind = "clusterQuota"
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
		reports = append(reports, out)
	}
	slices.SortFunc(reports, func(a, b *report.Tenant) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return reports
}
