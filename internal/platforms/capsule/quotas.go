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
	// jointAnnotationPrefix starts the annotations that only the ResourceQuotas of a joint quota have.
	jointAnnotationPrefix = "quota.capsule.clastix.io/"
)

// Quota is one quota of a Tenant or a GlobalResourceQuota. Capsule enforces it with a ResourceQuota in each namespace
// that it selects.
type Quota struct {
	Object corev1.ObjectReference
	Spec   corev1.ResourceQuotaSpec
	// Selects reports whether the quota covers a namespace.
	Selects func(*corev1.Namespace) bool
	// Joint is set if the namespaces share the limits. Capsule then keeps changing the hard limits of their
	// ResourceQuotas, to offer each namespace what the others have left.
	Joint bool
	// Derived has the name and labels of those ResourceQuotas.
	Derived metav1.ObjectMeta
	// Err is set, in place of Spec, if the quota cannot be read.
	Err error
}

// Quotas lists the GlobalResourceQuotas, and then the quotas in each tenant's spec.resourceQuotas and spec.rules.
func (o *Objects) Quotas() (quotas []Quota) {
	globals := sets.New[string]()
	for _, global := range o.Globals {
		globals.Insert(global.Name)
		q := globalQuota(global.Reference())
		q.Spec, q.Err = global.Spec.Quota.parse(&global.Object, "spec.quota")
		selects, err := anyOf(global.Spec.NamespaceSelectors...)
		q.Selects = selects
		if err != nil {
			q.Err = global.Errorf("spec.namespaceSelectors: %w", err)
		}
		q.Err = cmp.Or(global.Err, q.Err)
		quotas = append(quotas, q)
	}
	for _, tenant := range o.Tenants {
		quotas = append(quotas, tenant.itemQuotas()...)
		// Capsule creates a GlobalResourceQuota for each quota of a rule, which may be among the objects already.
		exists := func(q Quota) bool { return globals.Has(q.Object.Name) }
		quotas = append(quotas, slices.DeleteFunc(tenant.ruleQuotas(), exists)...)
	}
	return quotas
}

// globalQuota returns the Quota of a GlobalResourceQuota, with the name and the label that Capsule gives its
// ResourceQuotas. The caller sets Spec and Selects.
func globalQuota(object corev1.ObjectReference) Quota {
	digest := sha256.Sum256([]byte(object.Name))
	return Quota{Object: object, Joint: true, Derived: metav1.ObjectMeta{
		Name:   fmt.Sprintf("capsule-global-quota-%x", digest[:10]),
		Labels: map[string]string{globalLabel: object.Name},
	}}
}

// itemQuotas returns a Quota for each item of spec.resourceQuotas. If the tenant cannot be read or its scope is not
// valid, it returns a single joint Quota that has the error.
func (t *Tenant) itemQuotas() (quotas []Quota) {
	scope := cmp.Or(t.Spec.ResourceQuotas.Scope, "Tenant")
	err := t.Err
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

// ruleQuotas returns the GlobalResourceQuotas that Capsule creates for spec.rules. If a rule's selector is not valid,
// its quotas have the error and select all of the tenant's namespaces.
func (t *Tenant) ruleQuotas() (quotas []Quota) {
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

// ResourceQuotaIn returns the ResourceQuota that Capsule writes in one namespace, with the full limits, as if nothing
// were used.
func (q *Quota) ResourceQuotaIn(namespace string) *corev1.ResourceQuota {
	derived := &corev1.ResourceQuota{ObjectMeta: *q.Derived.DeepCopy(), Spec: *q.Spec.DeepCopy()}
	derived.Namespace = namespace
	if q.Joint {
		metav1.SetMetaDataAnnotation(&derived.ObjectMeta, jointAnnotationPrefix+"derived", "true")
	}
	return derived
}

// ParentOf returns the kind and name of the Tenant or GlobalResourceQuota whose joint quota a ResourceQuota enforces.
// Both are empty for any other ResourceQuota.
func ParentOf(derived *metav1.ObjectMeta) (kind, name string) {
	if name := derived.Labels[globalLabel]; name != "" {
		return "GlobalResourceQuota", name
	}
	if _, isItem := derived.Labels[itemLabel]; !isItem {
		return "", ""
	}
	// Capsule sets the owner on every ResourceQuota that it writes, but the annotations only on a joint one. So one
	// with the owner and no such annotation has the scope Namespace.
	isJointAnnotation := func(key string) bool { return strings.HasPrefix(key, jointAnnotationPrefix) }
	if slices.ContainsFunc(derived.OwnerReferences, isTenant) &&
		!slices.ContainsFunc(slices.Collect(maps.Keys(derived.Annotations)), isJointAnnotation) {
		return "", ""
	}
	return "Tenant", cmp.Or(derived.Labels[newTenantLabel], derived.Labels[TenantLabel])
}

// FixedQuotas returns the ResourceQuotas whose limits do not change with usage: those of tenants with the scope
// Namespace, and those of pools. problems lists the pools that cannot be read and the claims that are not bound.
func (o *Objects) FixedQuotas(namespaces []*corev1.Namespace) (fixed []*corev1.ResourceQuota, problems []error) {
	for _, q := range o.Quotas() {
		for _, ns := range namespaces {
			if !q.Joint && q.Err == nil && q.Selects(ns) {
				fixed = append(fixed, q.ResourceQuotaIn(ns.Name))
			}
		}
	}
	claims := o.claimsWithPools(namespaces)
	for _, pool := range o.Pools {
		quotas, errs := pool.expand(namespaces, claims)
		fixed = append(fixed, quotas...)
		problems = append(problems, errs...)
	}
	for _, claim := range claims {
		isItsPool := func(pool *ResourcePool) bool { return pool.Name == claim.Spec.Pool }
		if claim.Spec.Pool == "" {
			const cause = "spec.pool: is empty, and no ResourcePool of its namespace has all that it claims"
			problems = append(problems, claim.Errorf(cause))
		} else if !slices.ContainsFunc(o.Pools, isItsPool) {
			problems = append(problems, claim.Errorf("spec.pool: ResourcePool %q does not exist", claim.Spec.Pool))
		}
	}
	return fixed, problems
}
