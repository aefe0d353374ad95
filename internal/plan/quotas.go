package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

func (w *world) addLimits(o *manifest.Object, kind source.Kind) error {
	object, err := o.AsLimits(kind)
	if err != nil {
		return err
	}
	w.limits = append(w.limits, object)
	for _, quota := range source.Assemble([]metav1.Object{object}).Quotas {
		field := cmp.Or(quota.Object.FieldPath, "spec.quota")
		if quota.Selects == nil {
			field = "spec"
		}
		isWhole := kind.Name != capsule.TenantKind.Name && quota.Unreadable == nil
		if isWhole && len(quota.Spec.Hard) == 0 {
			w.warnf("%s: %s has no %s.hard, so it limits nothing", o.Place(), o, field)
		}
		if err := w.checkScopes(o, field, quota.Spec); err != nil {
			return err
		}
	}
	return nil
}

// assembleLimits first adds the ResourceQuotas that Capsule would, in place of any dumped copies.
func (w *world) assembleLimits() {
	namespaces := slices.SortedFunc(maps.Values(w.namespaces), func(a, b *corev1.Namespace) int {
		return strings.Compare(a.Name, b.Name)
	})
	tenants := capsule.Collect(w.limits)
	fixed, problems := tenants.Fixed(namespaces)
	// Without the claims, only a dumped copy tells what a namespace has of its pool.
	for _, dumped := range platforms.OfType[*corev1.ResourceQuota](w.limits) {
		if capsule.IsOfPool(&dumped.ObjectMeta) && len(tenants.Claims) == 0 {
			isCopy := func(q *corev1.ResourceQuota) bool { return klog.KObj(q) == klog.KObj(dumped) }
			fixed = slices.DeleteFunc(fixed, isCopy)
		}
	}
	replaced := sets.New[klog.ObjectRef]()
	for _, quota := range fixed {
		replaced.Insert(klog.KObj(quota))
	}
	w.limits = slices.DeleteFunc(w.limits, func(object metav1.Object) bool {
		_, isQuota := object.(*corev1.ResourceQuota)
		return isQuota && replaced.Has(klog.KObj(object))
	})
	for _, quota := range fixed {
		w.limits = append(w.limits, quota)
	}
	reading := source.Assemble(w.limits)
	reading.Namespaces = namespaces
	reading.Fill(&w.snapshot)
	w.snapshot.Problems = append(w.snapshot.Problems, problems...)
}

// checkScopes refuses a scope that the API server would refuse, since it would silently lift the ceiling.
func (w *world) checkScopes(o *manifest.Object, field string, spec corev1.ResourceQuotaSpec) error {
	scopes := map[corev1.ResourceQuotaScope]string{}
	for i, scope := range spec.Scopes {
		scopes[scope] = fmt.Sprintf("%s.scopes[%d]", field, i)
	}
	operators := []corev1.ScopeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}
	for i, requirement := range ptr.Deref(spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions {
		at := fmt.Sprintf("%s.scopeSelector.matchExpressions[%d]", field, i)
		if !slices.Contains(operators, requirement.Operator) {
			return o.Errorf(at+".operator", "want In, NotIn, Exists or DoesNotExist, got %q", requirement.Operator)
		}
		scopes[requirement.ScopeName] = at + ".scopeName"
	}
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		field, coreScope := scopes[scope], core.ResourceQuotaScope(scope)
		standard := corehelper.IsStandardResourceQuotaScope(coreScope)
		if !standard && scope != corev1.ResourceQuotaScopeCrossNamespacePodAffinity {
			return o.Errorf(field, "%q is not a scope; "+
				"write one such as Terminating, NotTerminating, BestEffort, NotBestEffort or PriorityClass", scope)
		}
		for _, key := range slices.Sorted(maps.Keys(spec.Hard)) {
			name := core.ResourceName(key)
			if corehelper.IsStandardQuotaResourceName(name) &&
				!corehelper.IsResourceQuotaScopeValidForResource(coreScope, name) {
				warning := o.Errorf(field,
					"Kubernetes refuses the scope %s beside the key %s; move one to a quota of its own", scope, key)
				w.warnings = append(w.warnings, warning.Error())
			}
		}
	}
	return nil
}

// checkSelections warns where a cluster quota may miss a namespace only because the files lack it or its labels.
func (w *world) checkSelections() {
	isNamespaced := func(q quotaguard.Quota) bool { return q.Selects == nil }
	quotas := slices.DeleteFunc(slices.Clone(w.snapshot.Quotas), isNamespaced)
	if len(quotas) == 0 {
		return
	}
	tenants, unselected, idle := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, group := range w.snapshot.Groups {
		tenants.Insert(group.Tenant.ClusterQuota)
		unselected.Insert(group.Tenant.Namespace)
	}
	for _, pod := range w.snapshot.Pods {
		unselected.Insert(pod.Namespace)
	}
	maps.DeleteFunc(unselected, func(name string, _ sets.Empty) bool {
		return w.namespaces[name] == nil || w.declared.Has(name)
	})
	for _, quota := range quotas {
		maps.DeleteFunc(unselected, func(name string, _ sets.Empty) bool { return quota.Selects(w.namespaces[name]) })
		// A tenant's group has a warning of its own.
		if !slices.ContainsFunc(w.snapshot.Namespaces, quota.Selects) && !tenants.Has(quota.Object.Name) {
			idle.Insert(quota.Object.Name)
		}
	}
	if len(idle) > 0 {
		w.notef("cluster quotas that select no namespace in the files limit nothing: %s", firstOf(idle))
	}
	if len(unselected) > 0 {
		w.notef("no cluster quota selects these namespaces, "+
			"perhaps since the files have no Namespace object with their labels: %s", firstOf(unselected))
	}
}

func firstOf(names sets.Set[string]) string {
	first := sets.List(names)[0]
	if len(names) == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, len(names)-1)
}
