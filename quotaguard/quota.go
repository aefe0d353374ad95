package quotaguard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

const countPods corev1.ResourceName = "count/pods"

// Quota is a core ResourceQuota or a quota over several namespaces.
type Quota struct {
	// Object is where the quota came from. Only a core quota has a namespace.
	Object corev1.ObjectReference
	Spec   corev1.ResourceQuotaSpec
	// Selects picks a cluster quota's namespaces. It is nil for a core quota.
	Selects func(*corev1.Namespace) bool
	// ContainersOnly leaves a pod's sidecars and overhead out of what it is charged.
	ContainersOnly bool
	// Unreadable is set if the true limits are not known. The groups of the tenants that it covers then stop.
	// Spec still binds their pods or, if it is empty, no pod is within the quota.
	Unreadable error
}

// Covers reports whether the quota applies to a namespace.
func (q *Quota) Covers(namespace *corev1.Namespace) bool {
	if q.Selects != nil {
		return q.Selects(namespace)
	}
	return q.Object.Namespace == namespace.Name
}

// Tenant returns the tenant that a group would name to be dedicated to the quota's namespaces.
func (q *Quota) Tenant() nodegroup.Tenant {
	if q.Selects != nil {
		return nodegroup.Tenant{ClusterQuota: q.Object.Name}
	}
	return nodegroup.Tenant{Namespace: q.Object.Namespace}
}

// QueueKind returns ClusterQueue, Cohort, Queue (Volcano's) or KAIQueue if the quota represents a queue in a
// Footprint, and otherwise "".
func (q *Quota) QueueKind() string { return queues.KindOf(q.Object) }

// String names the quota for people.
func (q *Quota) String() string {
	switch kind := q.QueueKind(); {
	case q.IsBudget():
		return "budget " + q.Object.Name
	case kind == queues.ClusterQueue:
		return "cluster queue " + q.Object.Name
	case kind == queues.Cohort:
		return "cohort " + q.Object.Name
	case kind == queues.VolcanoQueue:
		return "Volcano queue " + q.Object.Name
	case kind == queues.KAIQueue:
		return "KAI queue " + q.Object.Name
	case q.Selects == nil:
		return "quota " + q.Object.Namespace + "/" + q.Object.Name
	}
	return "cluster quota " + q.Object.Name
}

// limitedResource returns the node resource that a quota key limits, if any.
func limitedResource(key corev1.ResourceName) (corev1.ResourceName, bool) {
	if key == corev1.ResourcePods || key == countPods {
		return corev1.ResourcePods, true
	}
	if dra.IsResource(key) {
		return key, true
	}
	name, isRequest := strings.CutPrefix(string(key), "requests.")
	isLimit := false
	if !isRequest {
		name, isLimit = strings.CutPrefix(name, "limits.")
	}
	switch resource := corev1.ResourceName(name); {
	case resource == corev1.ResourceCPU, resource == corev1.ResourceMemory, resource == corev1.ResourceEphemeralStorage:
		return resource, true
	case strings.HasPrefix(name, corev1.ResourceHugePagesPrefix):
		return resource, !isLimit
	case strings.HasPrefix(name, resourceapi.ResourceDeviceClassPrefix):
		return resource, isRequest
	default:
		return resource, isRequest && !corehelper.IsNativeResource(resource)
	}
}

// bound is a quota's tightest limit on one resource, and the key that sets it.
type bound struct {
	key  corev1.ResourceName
	hard int64
}

func boundsOf(q *Quota) map[corev1.ResourceName]bound {
	bounds := map[corev1.ResourceName]bound{}
	for key, quantity := range q.Spec.Hard {
		resource, ok := limitedResource(key)
		if !ok {
			continue
		}
		hard := resources.RoundDown(key, quantity)
		if old, ok := bounds[resource]; !ok || hard < old.hard || (hard == old.hard && key > old.key) {
			bounds[resource] = bound{key, hard}
		}
	}
	return bounds
}

// parsedQuota is what a Quota limits, and where. It never changes.
type parsedQuota struct {
	*Quota
	// covers holds the names of the existing namespaces that it applies to.
	covers sets.Set[string]
	// bounds holds its limits by node resource.
	bounds map[corev1.ResourceName]bound
	*podRule
	// hard is indexed like keys.
	hard []int64
}

// podRule is how a quota counts a pod. Quotas that differ only in their limits share one.
type podRule struct {
	// keys are those that pods and their resource claims count against, in order.
	keys           []corev1.ResourceName
	scopes         []corev1.ScopedResourceSelectorRequirement
	containersOnly bool
}

// parsedQuotas is a snapshot's quotas, with the lists that they were parsed from.
type parsedQuotas struct {
	quotas         []*parsedQuota
	fromQuotas     []Quota
	fromNamespaces []*corev1.Namespace
}

func parseQuotas(s *Snapshot) *parsedQuotas {
	parsed := &parsedQuotas{fromQuotas: s.Quotas, fromNamespaces: s.Namespaces}
	existing := make(sets.Set[string], len(s.Namespaces))
	for _, ns := range s.Namespaces {
		existing.Insert(ns.Name)
	}
	rules := map[string]*podRule{}
	for i := range s.Quotas {
		q := &parsedQuota{Quota: &s.Quotas[i], covers: sets.New[string](), bounds: boundsOf(&s.Quotas[i])}
		if q.Selects != nil {
			q.cover(s.Namespaces)
		} else if existing.Has(q.Object.Namespace) {
			q.covers.Insert(q.Object.Namespace)
		}
		rule := podRuleOf(q.Quota)
		key := fmt.Sprintf("%q %q %t", rule.keys, rule.scopes, rule.containersOnly)
		q.podRule = cmp.Or(rules[key], rule)
		rules[key] = q.podRule
		for _, key := range q.keys {
			q.hard = append(q.hard, resources.RoundDown(key, q.Spec.Hard[key]))
		}
		parsed.quotas = append(parsed.quotas, q)
	}
	// A fixed order, so that of two equal limits the same one is always named.
	slices.SortFunc(parsed.quotas, func(a, b *parsedQuota) int {
		return cmp.Or(
			cmp.Compare(a.Object.Namespace, b.Object.Namespace),
			cmp.Compare(a.Object.Name, b.Object.Name),
			cmp.Compare(a.Object.Kind, b.Object.Kind),
			cmp.Compare(a.Object.FieldPath, b.Object.FieldPath),
		)
	})
	return parsed
}

func (q *parsedQuota) cover(namespaces []*corev1.Namespace) {
	for _, ns := range namespaces {
		if q.Selects(ns) {
			q.covers.Insert(ns.Name)
		}
	}
}

// refusesAll reports whether no pod can be within the quota, because nothing at all is known of its limits.
func (q *Quota) refusesAll() bool { return q.Unreadable != nil && len(q.Spec.Hard) == 0 }

func podRuleOf(q *Quota) *podRule {
	keys := evaluator.MatchingResources(slices.Collect(maps.Keys(q.Spec.Hard)))
	for key := range q.Spec.Hard {
		if key == dra.ClaimCount || dra.IsResource(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	rule := &podRule{keys: slices.Compact(keys), containersOnly: q.ContainersOnly}
	for _, name := range q.Spec.Scopes {
		scope := corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists}
		rule.scopes = append(rule.scopes, scope)
	}
	if q.Spec.ScopeSelector != nil {
		rule.scopes = append(rule.scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return rule
}
