// Package capsule reads Capsule's tenants, quotas and resource pools, and derives the ResourceQuotas that Capsule's
// controller would write for them.
package capsule

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/resources"
)

// Group is Capsule's API group.
const Group = "capsule.clastix.io"

// The kinds of Capsule's objects that are read.
var (
	TenantKind = platforms.Kind{
		Group: Group, Name: "Tenant", Plural: "tenants", Versions: []string{"v1beta2", "v1beta1"},
	}
	GlobalKind = kind("GlobalResourceQuota", "globalresourcequotas", false)
	PoolKind   = kind("ResourcePool", "resourcepools", false)
	ClaimKind  = kind("ResourcePoolClaim", "resourcepoolclaims", true)
)

func kind(name, plural string, namespaced bool) platforms.Kind {
	versions := []string{"v1beta2"}
	return platforms.Kind{Group: Group, Name: name, Plural: plural, Versions: versions, Namespaced: namespaced}
}

// TenantLabel names the tenant on each of its namespaces.
const TenantLabel = "capsule.clastix.io/tenant"

// Tenant is a group of namespaces with common quotas. It has the fields of both v1beta1 and v1beta2.
type Tenant struct {
	platforms.Object
	Spec struct {
		ResourceQuotas struct {
			Scope string      `json:"scope"`
			Items []QuotaSpec `json:"items"`
		} `json:"resourceQuotas"`
		Rules []Rule `json:"rules"`
		unreadTenantFields
	} `json:"spec"`
}

// unreadTenantFields lists the valid fields that do not affect quotas, so that strict decoding accepts them and still
// rejects a misspelled field.
type unreadTenantFields struct {
	AdditionalRoleBindings json.RawMessage `json:"additionalRoleBindings"`
	ContainerRegistries    json.RawMessage `json:"containerRegistries"`
	Cordoned               json.RawMessage `json:"cordoned"`
	Data                   json.RawMessage `json:"data"`
	DeviceClasses          json.RawMessage `json:"deviceClasses"`
	ForceTenantPrefix      json.RawMessage `json:"forceTenantPrefix"`
	GatewayOptions         json.RawMessage `json:"gatewayOptions"`
	ImagePullPolicies      json.RawMessage `json:"imagePullPolicies"`
	IngressOptions         json.RawMessage `json:"ingressOptions"`
	LimitRanges            json.RawMessage `json:"limitRanges"`
	NodeSelector           json.RawMessage `json:"nodeSelector"`
	NamespaceOptions       json.RawMessage `json:"namespaceOptions"`
	NetworkPolicies        json.RawMessage `json:"networkPolicies"`
	Owners                 json.RawMessage `json:"owners"`
	Permissions            json.RawMessage `json:"permissions"`
	PodOptions             json.RawMessage `json:"podOptions"`
	PreventDeletion        json.RawMessage `json:"preventDeletion"`
	PriorityClasses        json.RawMessage `json:"priorityClasses"`
	RuntimeClasses         json.RawMessage `json:"runtimeClasses"`
	ServiceOptions         json.RawMessage `json:"serviceOptions"`
	StorageClasses         json.RawMessage `json:"storageClasses"`
}

// Rule sets quotas over those of a tenant's namespaces that it selects, or over all of them if it has no selector.
type Rule struct {
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	Quota             []struct {
		Name string `json:"name"`
		QuotaSpec
	} `json:"quota"`

	Audience    json.RawMessage `json:"audience"`
	Enforce     json.RawMessage `json:"enforce"`
	Permissions json.RawMessage `json:"permissions"`
}

// QuotaSpec is a ResourceQuotaSpec that is yet to be parsed.
type QuotaSpec struct {
	Hard          resources.TextList          `json:"hard"`
	Scopes        []corev1.ResourceQuotaScope `json:"scopes"`
	ScopeSelector *corev1.ScopeSelector       `json:"scopeSelector"`
}

// parse parses the quantities. Its error names the owner, and the field that holds the spec.
func (s QuotaSpec) parse(owner *platforms.Object, field string) (corev1.ResourceQuotaSpec, error) {
	hard, err := s.Hard.Parse(field + ".hard")
	if err != nil {
		return corev1.ResourceQuotaSpec{}, owner.Errorf("%w", err)
	}
	return corev1.ResourceQuotaSpec{Hard: hard, Scopes: s.Scopes, ScopeSelector: s.ScopeSelector}, nil
}

// GlobalResourceQuota is one quota over the namespaces that any of its selectors picks.
type GlobalResourceQuota struct {
	platforms.Object
	Spec struct {
		NamespaceSelectors []*metav1.LabelSelector `json:"namespaceSelectors"`
		Quota              QuotaSpec               `json:"quota"`
	} `json:"spec"`
}

// ResourcePool is quota that namespaces claim parts of. Each of its namespaces gets the defaults, plus its claims.
type ResourcePool struct {
	platforms.Object
	Spec struct {
		Selectors []*metav1.LabelSelector `json:"selectors"`
		Quota     QuotaSpec               `json:"quota"`
		Defaults  resources.TextList      `json:"defaults"`
		Config    struct {
			DefaultsZero         bool `json:"defaultsZero"`
			OrderedQueue         bool `json:"orderedQueue"`
			DeleteBoundResources bool `json:"deleteBoundResources"`
		} `json:"config"`
	} `json:"spec"`
}

// ResourcePoolClaim asks for a part of a pool.
type ResourcePoolClaim struct {
	platforms.Object
	Spec struct {
		Pool  string             `json:"pool"`
		Claim resources.TextList `json:"claim"`
	} `json:"spec"`
}

// Objects holds all of a cluster's Capsule objects, each kind sorted by namespace and name.
type Objects struct {
	Tenants []*Tenant
	Globals []*GlobalResourceQuota
	Pools   []*ResourcePool
	Claims  []*ResourcePoolClaim
}

// Collect picks Capsule's objects out of a list of any kinds.
func Collect(objects []metav1.Object) *Objects {
	return &Objects{
		Tenants: platforms.OfType[*Tenant](objects),
		Globals: platforms.OfType[*GlobalResourceQuota](objects),
		Pools:   platforms.OfType[*ResourcePool](objects),
		Claims:  platforms.OfType[*ResourcePoolClaim](objects),
	}
}

// Selects reports whether a namespace belongs to the tenant, by its label or by an owner reference.
func (t *Tenant) Selects(ns *corev1.Namespace) bool {
	return ns.Labels[TenantLabel] == t.Name || slices.ContainsFunc(ns.OwnerReferences, t.isReferredTo)
}

func (t *Tenant) isReferredTo(owner metav1.OwnerReference) bool {
	return isTenant(owner) && owner.Name == t.Name
}

func isTenant(owner metav1.OwnerReference) bool {
	return owner.Kind == "Tenant" && strings.HasPrefix(owner.APIVersion, Group+"/")
}

// anyOf returns a predicate for the namespaces that match at least one of the selectors. If a selector is not valid, it
// returns the error and a predicate that matches nothing.
func anyOf(selectors ...*metav1.LabelSelector) (func(*corev1.Namespace) bool, error) {
	parsed := make([]labels.Selector, len(selectors))
	for i, selector := range selectors {
		s, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return func(*corev1.Namespace) bool { return false }, err
		}
		parsed[i] = s
	}
	return func(ns *corev1.Namespace) bool {
		return slices.ContainsFunc(parsed, func(s labels.Selector) bool { return s.Matches(labels.Set(ns.Labels)) })
	}, nil
}
