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
		problems, defaults = []error{err}, corev1.ResourceList{corev1.ResourcePods: resource.Quantity{}}
	}
	byNamespace := map[string]*corev1.ResourceQuota{}
	for _, ns := range namespaces {
		if selects(ns) {
			derived := &corev1.ResourceQuota{Spec: spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: ns.Name, Name: poolPrefix + p.Name, Labels: map[string]string{poolLabel: p.Name},
			}}
			derived.Spec.Hard = defaults.DeepCopy()
			byNamespace[ns.Name], quotas = derived, append(quotas, derived)
		}
	}
	if err == nil {
		problems = p.bind(claims, spec.Hard, byNamespace)
	}
	return quotas, problems
}

func (p *ResourcePool) parse() (spec corev1.ResourceQuotaSpec, defaults corev1.ResourceList, err error) {
	if spec, err = p.Spec.Quota.parse(&p.Object, "spec.quota"); err != nil || p.Err != nil {
		return corev1.ResourceQuotaSpec{}, nil, cmp.Or(p.Err, err)
	}
	if defaults, err = p.Spec.Defaults.Parse("spec.defaults"); err != nil {
		return corev1.ResourceQuotaSpec{}, nil, p.Errorf("%w", err)
	}
	for name := range spec.Hard {
		if _, set := defaults[name]; !set && p.Spec.Config.DefaultsZero {
			defaults[name] = resource.Quantity{}
		}
	}
	return spec, defaults, nil
}

// bind adds each claim, in the given order, to its namespace's quota for as long as the pool has room.
func (p *ResourcePool) bind(
	claims []*ResourcePoolClaim, left corev1.ResourceList, byNamespace map[string]*corev1.ResourceQuota,
) (problems []error) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c *ResourcePoolClaim) bool { return c.Spec.Pool != p.Name })
	// awaited holds the resources that an earlier claim is short of.
	awaited := sets.New[corev1.ResourceName]()
	for _, claim := range claims {
		asked, err := claim.Spec.Claim.Parse("spec.claim")
		after, derived := quota.Subtract(left, asked), byNamespace[claim.Namespace]
		short := quota.IsNegative(after)
		switch {
		case err != nil || claim.Err != nil:
			problems = append(problems, cmp.Or(claim.Err, claim.Errorf("%w", err)))
		case derived == nil:
			problems = append(problems, claim.Errorf("spec.pool: ResourcePool %s is not for its namespace", p.Name))
		case len(short) > 0 || (p.Spec.Config.OrderedQueue && awaited.HasAny(quota.ResourceNames(asked)...)):
			awaited.Insert(short...)
			problems = append(problems, claim.Errorf("spec.claim: it waits, since ResourcePool %s has no room", p.Name))
		default:
			left, derived.Spec.Hard = after, quota.Add(derived.Spec.Hard, quota.RemoveZeros(asked))
		}
	}
	return problems
}

// claimsWithPools returns the claims, the oldest first, with the pool that Capsule's webhook gives each that names
// none. Of the pools that select its namespace and have its resources, that is the last one with room, or else the
// first.
func (o *Objects) claimsWithPools(namespaces []*corev1.Namespace) []*ResourcePoolClaim {
	claims := slices.SortedStableFunc(slices.Values(o.Claims), func(a, b *ResourcePoolClaim) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	// Errors are left to expand and bind, which report them.
	left := map[string]corev1.ResourceList{}
	for _, pool := range o.Pools {
		left[pool.Name], _ = pool.Spec.Quota.Hard.Parse("")
	}
	for i, claim := range claims {
		asked, _ := claim.Spec.Claim.Parse("")
		hasRoom := func(pool string) bool { return len(quota.IsNegative(quota.Subtract(left[pool], asked))) == 0 }
		if claim.Spec.Pool == "" {
			claims[i] = new(*claim)
			for _, pool := range o.Pools {
				hasResources := sets.KeySet(left[pool.Name]).HasAll(quota.ResourceNames(asked)...)
				isBetter := claims[i].Spec.Pool == "" || hasRoom(pool.Name)
				if hasResources && isBetter && pool.selects(claim.Namespace, namespaces) {
					claims[i].Spec.Pool = pool.Name
				}
			}
		}
		if pool := claims[i].Spec.Pool; hasRoom(pool) {
			left[pool] = quota.Subtract(left[pool], asked)
		}
	}
	return claims
}

func (p *ResourcePool) selects(name string, namespaces []*corev1.Namespace) bool {
	selects, _ := anyOf(p.Spec.Selectors...) // selectors that cannot be read select nothing
	return slices.ContainsFunc(namespaces, func(ns *corev1.Namespace) bool { return ns.Name == name && selects(ns) })
}
