// Package nudge touches blocked workloads after a quota changes. Their
// controllers do not watch quotas, and a ReplicaSet's backoff reaches 1,000 s.
package nudge

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/simulator/internal/blocked"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
)

// Nudger touches workloads.
type Nudger struct {
	control.Env
	Directory *directory.Directory
	Workloads *blocked.Finder

	before map[string]map[types.UID]corev1.ResourceQuotaSpec
	// rounds counts the Syncs since each namespace's quotas changed.
	rounds map[string]uint
}

// lastRound is about 13 seconds after a change.
const lastRound = 32

// Sync touches the blocked workloads of the namespaces whose quotas have just changed.
func (n *Nudger) Sync(ctx context.Context) error {
	return n.touch(ctx, n.due(limitsByNamespace(n.Directory.Latest())))
}

// due names a namespace again and again, at doubling intervals. Admission goes by its
// own cache of a quota's status, and nothing tells when that has caught up.
func (n *Nudger) due(now map[string]map[types.UID]corev1.ResourceQuotaSpec) sets.Set[string] {
	due, rounds := sets.New[string](), map[string]uint{}
	for namespace, round := range n.rounds {
		if round < lastRound {
			rounds[namespace] = round + 1
		}
	}
	for namespace, limits := range n.before {
		if !equality.Semantic.DeepEqual(limits, now[namespace]) {
			rounds[namespace] = 1
		}
	}
	for namespace, round := range rounds {
		if bits.OnesCount(round) == 1 {
			due.Insert(namespace)
		}
	}
	n.before, n.rounds = now, rounds
	return due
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

func (n *Nudger) touch(ctx context.Context, namespaces sets.Set[string]) (errs error) {
	if len(namespaces) == 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"quotamark/nudged":%q}}}`, time.Now().Format(time.RFC3339Nano))
	for _, w := range n.Workloads.Short() {
		if namespaces.Has(w.Namespace) && n.Mine(w.Namespace, w.Labels) {
			_, err := n.Dynamic.Resource(w.Resource).Namespace(w.Namespace).Patch(ctx, w.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			errs = errors.Join(errs, control.Benign(err))
		}
	}
	return errs
}
