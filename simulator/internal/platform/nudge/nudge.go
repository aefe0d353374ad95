// Package nudge touches blocked workloads after a quota changes. Their
// controllers do not watch quotas, and a ReplicaSet's backoff reaches 1,000 s.
package nudge

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/simulator/internal/blocked"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
)

// Nudger touches workloads.
type Nudger struct {
	Client    dynamic.Interface
	Directory *directory.Directory
	Workloads *blocked.Finder
	// Mine, if set, picks the namespaces whose workloads may be touched.
	Mine func(namespace string) bool
}

// Run works until ctx ends.
func (n *Nudger) Run(ctx context.Context) {
	before := limitsByNamespace(n.Directory.Latest())
	var recent sets.Set[string]
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		now, changed := limitsByNamespace(n.Directory.Latest()), sets.New[string]()
		for namespace, limits := range before {
			if !reflect.DeepEqual(limits, now[namespace]) {
				changed.Insert(namespace)
			}
		}
		// Twice, since admission goes by a quota's status, which follows its spec.
		n.touch(ctx, changed.Union(recent))
		before, recent = now, changed
	}, 500*time.Millisecond)
}

func limitsByNamespace(listing *directory.Listing) map[string]map[types.UID]corev1.ResourceQuotaSpec {
	limits := map[string]map[types.UID]corev1.ResourceQuotaSpec{}
	for i := range listing.Quotas {
		quota := &listing.Quotas[i]
		for _, namespace := range listing.Covered(quota) {
			if limits[namespace] == nil {
				limits[namespace] = map[types.UID]corev1.ResourceQuotaSpec{}
			}
			limits[namespace][quota.Object.UID] = quota.Spec
		}
	}
	return limits
}

func (n *Nudger) touch(ctx context.Context, namespaces sets.Set[string]) {
	if len(namespaces) == 0 {
		return
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"quotamark/nudged":%q}}}`, time.Now().Format(time.RFC3339Nano))
	for _, w := range n.Workloads.Short() {
		if !namespaces.Has(w.Namespace) || (n.Mine != nil && !n.Mine(w.Namespace)) {
			continue
		}
		if _, err := n.Client.Resource(w.Resource).Namespace(w.Namespace).Patch(ctx, w.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot touch a blocked workload", "workload", klog.KRef(w.Namespace, w.Name))
		}
	}
}
