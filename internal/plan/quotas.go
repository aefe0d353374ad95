package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/quotaguard"
)

func (w *world) addQuota(o *manifest.Object, field string, quota quotaguard.Quota) error {
	if len(quota.Spec.Hard) == 0 {
		w.warnings = append(w.warnings, fmt.Sprintf("%s: %s has no %s.hard, so it limits nothing", o.Place(), o, field))
	}
	w.snapshot.Quotas = append(w.snapshot.Quotas, quota)
	return w.checkScopes(o, field, quota.Spec)
}

// checkScopes refuses a scope that the API server would, since it would lift the ceiling in silence.
func (w *world) checkScopes(o *manifest.Object, field string, spec corev1.ResourceQuotaSpec) error {
	scopes := map[corev1.ResourceQuotaScope]string{}
	for i, scope := range spec.Scopes {
		scopes[scope] = fmt.Sprintf("%s.scopes[%d]", field, i)
	}
	for i, requirement := range ptr.Deref(spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions {
		at := fmt.Sprintf("%s.scopeSelector.matchExpressions[%d]", field, i)
		if !slices.Contains([]corev1.ScopeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}, requirement.Operator) {
			return o.Errorf(at+".operator", "want In, NotIn, Exists or DoesNotExist, got %q", requirement.Operator)
		}
		scopes[requirement.ScopeName] = at + ".scopeName"
	}
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		field := scopes[scope]
		if !corehelper.IsStandardResourceQuotaScope(core.ResourceQuotaScope(scope)) && scope != corev1.ResourceQuotaScopeCrossNamespacePodAffinity {
			return o.Errorf(field, "%q is not a scope; write one such as Terminating, NotTerminating, BestEffort, NotBestEffort or PriorityClass", scope)
		}
		for _, key := range slices.Sorted(maps.Keys(spec.Hard)) {
			if name := core.ResourceName(key); corehelper.IsStandardQuotaResourceName(name) && !corehelper.IsResourceQuotaScopeValidForResource(core.ResourceQuotaScope(scope), name) {
				w.warnings = append(w.warnings, o.Errorf(field, "Kubernetes refuses the scope %s beside the key %s; move one to a quota of its own", scope, key).Error())
			}
		}
	}
	return nil
}

// checkSelections warns where a cluster quota may miss a namespace only because the files lack its labels.
func (w *world) checkSelections() {
	var unknown []string
	for name := range w.namespaces {
		if !w.declared.Has(name) {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	anyMisses := false
	for i := range w.snapshot.Quotas {
		quota := &w.snapshot.Quotas[i]
		if quota.Selects == nil {
			continue
		}
		anyMisses = anyMisses || slices.ContainsFunc(unknown, func(name string) bool { return !quota.Selects(w.namespaces[name]) })
		if !slices.ContainsFunc(w.snapshot.Namespaces, quota.Selects) {
			w.warnings = append(w.warnings, fmt.Sprintf("%s selects no namespace in the files, so it limits nothing", quota))
		}
	}
	if anyMisses {
		w.warnings = append(w.warnings, fmt.Sprintf("the files have no Namespace object for %s, such as %s, so no cluster quota can select by their labels or annotations",
			Plural(len(unknown), "namespace"), unknown[0]))
	}
}
