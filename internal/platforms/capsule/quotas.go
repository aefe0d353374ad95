package capsule

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The labels of the ResourceQuotas that Capsule writes.
const (
	itemLabel      = "capsule.clastix.io/resource-quota"
	newTenantLabel = "projectcapsule.dev/tenant"
	globalLabel    = "projectcapsule.dev/global-resource-quota"
	poolLabel      = "projectcapsule.dev/pool"
	// Only a ResourceQuota that moves has annotations with this prefix.
	movingAnnotation = "quota.capsule.clastix.io/"
)

// Quota is one of Capsule's, and the ResourceQuota that stands for it in each of its namespaces.
type Quota struct {
	Object  corev1.ObjectReference
	Spec    corev1.ResourceQuotaSpec
	Selects func(*corev1.Namespace) bool
	// Joint is set if the namespaces share the limits. Their ResourceQuotas then move with use.
	Joint bool
	// Derived has the name and labels of those ResourceQuotas.
	Derived metav1.ObjectMeta
	// Err is set, in place of Spec, if the quota cannot be read.
	Err error
}

// Quotas lists those of the tenants, of their rules and the global ones.
func (o *Objects) Quotas() (quotas []Quota) {
	globals := sets.New[string]()
	for _, global := range o.Globals {
		globals.Insert(global.Name)
		q := globalQuota(global.Reference())
		q.Spec, q.Err = global.Spec.Quota.parse(&global.Object, "spec.quota")
		var err error
		if q.Selects, err = anyOf(global.Spec.NamespaceSelectors...); err != nil {
			q.Err = global.Errorf("spec.namespaceSelectors: %w", err)
		}
		q.Err = cmp.Or(global.Err, q.Err)
		quotas = append(quotas, q)
	}
	for _, tenant := range o.Tenants {
		quotas = append(quotas, tenant.items()...)
		// Capsule makes a GlobalResourceQuota of each rule, which may be among the objects already.
		isMade := func(q Quota) bool { return globals.Has(q.Object.Name) }
		quotas = append(quotas, slices.DeleteFunc(tenant.rules(), isMade)...)
	}
	return quotas
}

func globalQuota(object corev1.ObjectReference) Quota {
	digest := sha256.Sum256([]byte(object.Name))
	return Quota{Object: object, Joint: true, Derived: metav1.ObjectMeta{
		Name:   fmt.Sprintf("capsule-global-quota-%x", digest[:10]),
		Labels: map[string]string{globalLabel: object.Name},
	}}
}

func (t *Tenant) items() (quotas []Quota) {
	scope, err := cmp.Or(t.Spec.ResourceQuotas.Scope, "Tenant"), t.Err
	if scope != "Tenant" && scope != "Namespace" {
		err = t.Errorf("spec.resourceQuotas.scope: want Tenant or Namespace, got %q", scope)
	}
	if err != nil {
		return []Quota{{Object: t.Reference(), Selects: t.Selects, Joint: true, Err: err}}
	}
	for i, item := range t.Spec.ResourceQuotas.Items {
		q := Quota{Object: t.Reference(), Selects: t.Selects, Joint: scope == "Tenant"}
		q.Object.FieldPath = fmt.Sprintf("spec.resourceQuotas.items[%d]", i)
		q.Spec, q.Err = item.parse(&t.Object, q.Object.FieldPath)
		q.Derived.Name = fmt.Sprintf("capsule-%s-%d", t.Name, i)
		q.Derived.Labels = map[string]string{newTenantLabel: t.Name, itemLabel: strconv.Itoa(i)}
		quotas = append(quotas, q)
	}
	return quotas
}

func (t *Tenant) rules() (quotas []Quota) {
	for i, rule := range t.Spec.Rules {
		selects, err := anyOf(cmp.Or(rule.NamespaceSelector, &metav1.LabelSelector{}))
		for j, item := range rule.Quota {
			q := globalQuota(corev1.ObjectReference{
				APIVersion: Group + "/v1beta2", Kind: "GlobalResourceQuota", Name: t.Name + "-" + item.Name,
			})
			q.Selects = func(ns *corev1.Namespace) bool { return t.Selects(ns) && (err != nil || selects(ns)) }
			q.Spec, q.Err = item.parse(&t.Object, fmt.Sprintf("spec.rules[%d].quota[%d]", i, j))
			if err != nil {
				q.Err = t.Errorf("spec.rules[%d].namespaceSelector: %w", i, err)
			}
			quotas = append(quotas, q)
		}
	}
	return quotas
}

// In returns the ResourceQuota of one namespace, with the quota's whole limits.
func (q *Quota) In(namespace string) *corev1.ResourceQuota {
	derived := &corev1.ResourceQuota{ObjectMeta: *q.Derived.DeepCopy(), Spec: *q.Spec.DeepCopy()}
	derived.Namespace = namespace
	if q.Joint {
		metav1.SetMetaDataAnnotation(&derived.ObjectMeta, movingAnnotation+"derived", "true")
	}
	return derived
}

// ParentOf names the object that a ResourceQuota is derived from, if its limits may move with use.
func ParentOf(derived *metav1.ObjectMeta) (kind, name string) {
	if name := derived.Labels[globalLabel]; name != "" {
		return "GlobalResourceQuota", name
	}
	if _, isItem := derived.Labels[itemLabel]; !isItem {
		return "", ""
	}
	// Capsule sets the owner on all that it writes, and the annotations with each limit that moves.
	moves := func(key string) bool { return strings.HasPrefix(key, movingAnnotation) }
	if slices.ContainsFunc(derived.OwnerReferences, isTenant) &&
		!slices.ContainsFunc(slices.Collect(maps.Keys(derived.Annotations)), moves) {
		return "", ""
	}
	return "Tenant", cmp.Or(derived.Labels[newTenantLabel], derived.Labels[TenantLabel])
}

// Fixed returns the ResourceQuotas that do not move with use: those of scope Namespace, and of pools.
func (o *Objects) Fixed(namespaces []*corev1.Namespace) (fixed []*corev1.ResourceQuota, problems []error) {
	for _, q := range o.Quotas() {
		for _, ns := range namespaces {
			if !q.Joint && q.Err == nil && q.Selects(ns) {
				fixed = append(fixed, q.In(ns.Name))
			}
		}
	}
	claims := o.claimsWithPools(namespaces)
	for _, pool := range o.Pools {
		quotas, errs := pool.expand(namespaces, claims)
		fixed, problems = append(fixed, quotas...), append(problems, errs...)
	}
	for _, claim := range claims {
		if claim.Spec.Pool == "" {
			const cause = "spec.pool: is empty, and no ResourcePool of its namespace has all that it claims"
			problems = append(problems, claim.Errorf(cause))
		} else if !slices.ContainsFunc(o.Pools, func(pool *ResourcePool) bool { return pool.Name == claim.Spec.Pool }) {
			problems = append(problems, claim.Errorf("spec.pool: ResourcePool %q does not exist", claim.Spec.Pool))
		}
	}
	return fixed, problems
}
