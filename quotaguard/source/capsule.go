package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/quotaguard"
)

// capsuleSource reads Capsule's Tenants and GlobalResourceQuotas, and from manifests also its resource pools.
var capsuleSource = source{
	name: "capsule",
	kinds: []Kind{
		lenient[capsule.Tenant](capsule.TenantKind),
		lenient[capsule.GlobalResourceQuota](capsule.GlobalKind),
		lenient[capsule.ResourcePool](capsule.PoolKind).inManifestsOnly(),
		lenient[capsule.ResourcePoolClaim](capsule.ClaimKind).inManifestsOnly(),
	},
	optional: true,
	add:      addCapsule,
}

// capsuleOwner identifies the Capsule object that a ResourceQuota is derived from.
type capsuleOwner struct{ kind, name string }

// addCapsule adds a quota for each Tenant, and for each other limit that several namespaces share. They replace the
// ResourceQuotas that Capsule derives from them, whose hard limits it keeps changing to offer what is left.
//
// A Tenant's shared items without scopes are merged into the Tenant's quota. A limit that applies to each namespace
// separately is left to its ResourceQuotas.
func addCapsule(r *Reading, in input) {
	objects := capsule.Collect(in.objects)
	tenants := map[string]*quotaguard.Quota{}
	for _, t := range objects.Tenants {
		// Even a Tenant with no limits of its own can have a group.
		tenants[t.Name] = &quotaguard.Quota{Object: t.Reference(), Selects: t.Selects}
	}
	var capsuleQuotas []quotaguard.Quota
	quotas := objects.Quotas()
	for _, q := range quotas {
		r.addProblems(q.Err)
		tenant := tenants[q.Object.Name]
		isScoped := len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil
		isTenantItem := q.Object.Kind == capsule.TenantKind.Name
		switch {
		case isTenantItem && q.Err != nil:
			tenant.Unreadable = q.Err
		case !q.Joint:
			// Its ResourceQuotas are fixed, and the core source has read them.
		case isTenantItem && !isScoped:
			tenant.Spec.Hard = minLimits(tenant.Spec.Hard, q.Spec.Hard)
		default:
			capsuleQuotas = append(capsuleQuotas,
				quotaguard.Quota{Object: q.Object, Spec: q.Spec, Selects: q.Selects, Unreadable: q.Err})
		}
	}
	for _, t := range objects.Tenants {
		if tenants[t.Name].Unreadable != nil {
			tenants[t.Name].Spec.Hard = nil
		}
		capsuleQuotas = append(capsuleQuotas, *tenants[t.Name])
	}
	replaced := dropDerived(r, in, quotas, tenants)
	// A namespace in which Capsule has created a ResourceQuota is covered, even if its labels do not seem to match.
	for i, q := range capsuleQuotas {
		if namespaces := replaced[capsuleOwner{q.Object.Kind, q.Object.Name}]; len(namespaces) > 0 {
			capsuleQuotas[i].Selects = func(ns *corev1.Namespace) bool {
				return namespaces.Has(ns.Name) || q.Selects(ns)
			}
		}
	}
	r.Quotas = append(r.Quotas, capsuleQuotas...)
}

// minLimits returns the keys of both lists, with the lower limit where both have one.
func minLimits(a, b corev1.ResourceList) corev1.ResourceList {
	both := corev1.ResourceList{}
	maps.Copy(both, a)
	for key, limit := range b {
		if other, limited := both[key]; !limited || limit.Cmp(other) < 0 {
			both[key] = limit
		}
	}
	return both
}

// dropDerived removes from r the ResourceQuotas that Capsule derives from a shared limit, and returns their namespaces
// by owner. A ResourceQuota whose owner was not read is kept and marked unreadable: it still limits pods, but sets no
// ceiling.
func dropDerived(
	r *Reading, in input, quotas []capsule.Quota, tenants map[string]*quotaguard.Quota,
) map[capsuleOwner]sets.Set[string] {
	replaced := map[capsuleOwner]sets.Set[string]{}
	byDerivedName := map[string]capsule.Quota{}
	owners := sets.New[capsuleOwner]()
	for _, q := range quotas {
		byDerivedName[q.Derived.Name] = q
		owners.Insert(capsuleOwner{q.Object.Kind, q.Object.Name})
	}
	for name := range tenants {
		owners.Insert(capsuleOwner{capsule.TenantKind.Name, name})
	}
	dropped := sets.New[corev1.ObjectReference]()
	orphans := map[corev1.ObjectReference]error{}
	for _, derived := range platforms.OfType[*corev1.ResourceQuota](in.objects) {
		kind, name := capsule.ParentOf(&derived.ObjectMeta)
		q, isKnown := byDerivedName[derived.Name]
		if isKnown {
			kind, name = q.Object.Kind, q.Object.Name
		}
		owner := capsuleOwner{kind, name}
		switch {
		case isKnown && !q.Joint:
			// A per-namespace limit does not change with use, so its ResourceQuota is kept.
		case owners.Has(owner):
			dropped.Insert(Core(derived).Object)
			if replaced[owner] == nil {
				replaced[owner] = sets.New[string]()
			}
			replaced[owner].Insert(derived.Namespace)
		case kind != "":
			err := fmt.Errorf("the ResourceQuotas of Capsule's %s %s move with use, and it cannot be read: %w",
				kind, name, cmp.Or(in.denied, errors.New("it is not among the objects")))
			orphans[Core(derived).Object] = err
			r.addProblems(err)
		}
	}
	r.Quotas = slices.DeleteFunc(r.Quotas, func(q quotaguard.Quota) bool { return dropped.Has(q.Object) })
	if len(orphans) > 0 {
		for i := range r.Quotas {
			r.Quotas[i].Unreadable = orphans[r.Quotas[i].Object]
		}
	}
	return replaced
}
