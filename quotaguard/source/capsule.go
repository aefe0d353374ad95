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

// addCapsule puts Capsule's own quotas in place of the ResourceQuotas that move with their use.
func addCapsule(r *Reading, in found) {
	objects := capsule.Collect(in.objects)
	tenants := map[string]*quotaguard.Quota{}
	for _, t := range objects.Tenants {
		// Even a Tenant with no limits of its own can have a group.
		tenants[t.Name] = &quotaguard.Quota{Object: t.Reference(), Selects: t.Selects}
	}
	var own []quotaguard.Quota
	quotas := objects.Quotas()
	for _, q := range quotas {
		r.note(q.Err)
		tenant, isScoped := tenants[q.Object.Name], len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil
		switch isItem := q.Object.Kind == capsule.TenantKind.Name; {
		case isItem && q.Err != nil:
			tenant.Unreadable = q.Err
		case !q.Joint:
		case isItem && !isScoped:
			tenant.Spec.Hard = tightest(tenant.Spec.Hard, q.Spec.Hard)
		default:
			own = append(own, quotaguard.Quota{Object: q.Object, Spec: q.Spec, Selects: q.Selects, Unreadable: q.Err})
		}
	}
	for _, t := range objects.Tenants {
		if tenants[t.Name].Unreadable != nil {
			tenants[t.Name].Spec.Hard = nil
		}
		own = append(own, *tenants[t.Name])
	}
	replaced := dropDerived(r, in, quotas, tenants)
	// Capsule has found a namespace to be covered if it has given it a ResourceQuota, whatever its labels seem to be.
	for i, q := range own {
		if namespaces := replaced[q.Object.Kind+" "+q.Object.Name]; len(namespaces) > 0 {
			own[i].Selects = func(ns *corev1.Namespace) bool { return namespaces.Has(ns.Name) || q.Selects(ns) }
		}
	}
	r.Quotas = append(r.Quotas, own...)
}

func tightest(a, b corev1.ResourceList) corev1.ResourceList {
	both := corev1.ResourceList{}
	maps.Copy(both, a)
	for key, limit := range b {
		if other, limited := both[key]; !limited || limit.Cmp(other) < 0 {
			both[key] = limit
		}
	}
	return both
}

// dropDerived keeps a ResourceQuota whose parent has not been read. It then binds, but sets no ceiling.
// It returns the namespaces of those that it drops, by their parent's kind and name.
func dropDerived(
	r *Reading, in found, quotas []capsule.Quota, tenants map[string]*quotaguard.Quota,
) map[string]sets.Set[string] {
	replaced := map[string]sets.Set[string]{}
	byDerivedName := map[string]capsule.Quota{}
	parents := sets.New[string]()
	for _, q := range quotas {
		byDerivedName[q.Derived.Name] = q
		parents.Insert(q.Object.Kind + " " + q.Object.Name)
	}
	for name := range tenants {
		parents.Insert(capsule.TenantKind.Name + " " + name)
	}
	dropped, orphans := sets.New[corev1.ObjectReference](), map[corev1.ObjectReference]error{}
	for _, derived := range platforms.OfType[*corev1.ResourceQuota](in.objects) {
		kind, name := capsule.ParentOf(&derived.ObjectMeta)
		q, isKnown := byDerivedName[derived.Name]
		if isKnown {
			kind, name = q.Object.Kind, q.Object.Name
		}
		switch parent := kind + " " + name; {
		case isKnown && !q.Joint:
		case parents.Has(parent):
			dropped.Insert(Core(derived).Object)
			if replaced[parent] == nil {
				replaced[parent] = sets.New[string]()
			}
			replaced[parent].Insert(derived.Namespace)
		case kind != "":
			err := fmt.Errorf("the ResourceQuotas of Capsule's %s %s move with use, and it cannot be read: %w",
				kind, name, cmp.Or(in.denied, errors.New("it is not among the objects")))
			orphans[Core(derived).Object] = err
			r.note(err)
		}
	}
	r.Quotas = slices.DeleteFunc(r.Quotas, func(q quotaguard.Quota) bool { return dropped.Has(q.Object) })
	for i := 0; len(orphans) > 0 && i < len(r.Quotas); i++ {
		r.Quotas[i].Unreadable = orphans[r.Quotas[i].Object]
	}
	return replaced
}
