package capsule

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

// poolPrefix starts the name of each ResourceQuota that Capsule writes for a pool.
const poolPrefix = "capsule-pool-"

// IsOfPool reports whether a ResourceQuota is a namespace's part of a pool.
func IsOfPool(quota *metav1.ObjectMeta) bool { return strings.HasPrefix(quota.Name, poolPrefix) }

// expand returns the pool's ResourceQuota for each of its namespaces. If the pool cannot be read, they allow no pod.
func (p *ResourcePool) expand(
	namespaces []*corev1.Namespace, claims []*ResourcePoolClaim,
) (quotas []*corev1.ResourceQuota, problems []error) {
	selects, err := anyOf(p.Spec.Selectors...)
	if err != nil {
		return nil, []error{p.Errorf("spec.selectors: %w", err)}
	}
	spec, defaults, err := p.parse()
	if err != nil {
		problems = []error{err}
		defaults = corev1.ResourceList{corev1.ResourcePods: resource.Quantity{}}
	}
	byNamespace := map[string]*corev1.ResourceQuota{}
	for _, ns := range namespaces {
		if selects(ns) {
			derived := &corev1.ResourceQuota{Spec: spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: ns.Name, Name: poolPrefix + p.Name, Labels: map[string]string{poolLabel: p.Name},
			}}
			derived.Spec.Hard = defaults.DeepCopy()
			byNamespace[ns.Name] = derived
			quotas = append(quotas, derived)
		}
	}
	if err == nil {
		problems = p.bind(claims, spec.Hard, byNamespace)
	}
	return quotas, problems
}

// parse returns the pool's total quota, and the limits that each namespace has before any claim. With defaultsZero, a
// resource of the pool that has no default gets a limit of 0.
func (p *ResourcePool) parse() (spec corev1.ResourceQuotaSpec, defaults corev1.ResourceList, err error) {
	spec, err = p.Spec.Quota.parse(&p.Object, "spec.quota")
	if err != nil || p.Err != nil {
		return corev1.ResourceQuotaSpec{}, nil, cmp.Or(p.Err, err)
	}
	defaults, err = p.Spec.Defaults.Parse("spec.defaults")
	if err != nil {
		return corev1.ResourceQuotaSpec{}, nil, p.Errorf("%w", err)
	}
	for name := range spec.Hard {
		if _, set := defaults[name]; !set && p.Spec.Config.DefaultsZero {
			defaults[name] = resource.Quantity{}
		}
	}
	return spec, defaults, nil
}

// bind adds each of the pool's claims that fits, in the given order, to its namespace's quota, and returns an error for
// each other one. With orderedQueue, a claim also waits if an earlier one is short of one of its resources.
func (p *ResourcePool) bind(
	claims []*ResourcePoolClaim, remaining corev1.ResourceList, byNamespace map[string]*corev1.ResourceQuota,
) (problems []error) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c *ResourcePoolClaim) bool { return c.Spec.Pool != p.Name })
	// exhausted holds the resources that an earlier claim is short of.
	exhausted := sets.New[corev1.ResourceName]()
	for _, claim := range claims {
		claimed, err := claim.Spec.Claim.Parse("spec.claim")
		derived := byNamespace[claim.Namespace]
		after := quota.Subtract(remaining, claimed)
		short := quota.IsNegative(after)
		switch {
		case err != nil || claim.Err != nil:
			problems = append(problems, cmp.Or(claim.Err, claim.Errorf("%w", err)))
		case derived == nil:
			problems = append(problems, claim.Errorf("spec.pool: ResourcePool %s is not for its namespace", p.Name))
		case len(short) > 0 || (p.Spec.Config.OrderedQueue && exhausted.HasAny(quota.ResourceNames(claimed)...)):
			exhausted.Insert(short...)
			problems = append(problems, claim.Errorf("spec.claim: it waits, since ResourcePool %s has no room", p.Name))
		default:
			remaining = after
			derived.Spec.Hard = quota.Add(derived.Spec.Hard, quota.RemoveZeros(claimed))
		}
	}
	return problems
}

// claimsWithPools returns the claims, the oldest first. A claim that names no pool is replaced by a copy with the pool
// that Capsule's webhook would choose: of the pools that select its namespace and have its resources, the last one with
// room, or else the first.
func (o *Objects) claimsWithPools(namespaces []*corev1.Namespace) []*ResourcePoolClaim {
	claims := slices.SortedStableFunc(slices.Values(o.Claims), func(a, b *ResourcePoolClaim) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	// Errors are left to expand and bind, which report them.
	remaining := map[string]corev1.ResourceList{}
	for _, pool := range o.Pools {
		remaining[pool.Name], _ = pool.Spec.Quota.Hard.Parse("")
	}
	for i, claim := range claims {
		claimed, _ := claim.Spec.Claim.Parse("")
		hasRoom := func(pool string) bool {
			return len(quota.IsNegative(quota.Subtract(remaining[pool], claimed))) == 0
		}
		if claim.Spec.Pool == "" {
			claims[i] = new(*claim)
			for _, pool := range o.Pools {
				hasResources := sets.KeySet(remaining[pool.Name]).HasAll(quota.ResourceNames(claimed)...)
				isBetter := claims[i].Spec.Pool == "" || hasRoom(pool.Name)
				if hasResources && isBetter && pool.selects(claim.Namespace, namespaces) {
					claims[i].Spec.Pool = pool.Name
				}
			}
		}
		if pool := claims[i].Spec.Pool; hasRoom(pool) {
			remaining[pool] = quota.Subtract(remaining[pool], claimed)
		}
	}
	return claims
}

// selects reports whether the namespace of the given name exists and is one of the pool's.
func (p *ResourcePool) selects(name string, namespaces []*corev1.Namespace) bool {
	selects, _ := anyOf(p.Spec.Selectors...) // selectors that cannot be read select nothing
	return slices.ContainsFunc(namespaces, func(ns *corev1.Namespace) bool { return ns.Name == name && selects(ns) })
}
