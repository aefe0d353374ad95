package plan

import (
	"fmt"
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
	return checkScopes(o, field, quota.Spec)
}

// checkScopes refuses a scope that the API server would, since it would lift the ceiling in silence.
func checkScopes(o *manifest.Object, field string, spec corev1.ResourceQuotaSpec) error {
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
	for scope, field := range scopes {
		if !corehelper.IsStandardResourceQuotaScope(core.ResourceQuotaScope(scope)) && scope != corev1.ResourceQuotaScopeCrossNamespacePodAffinity {
			return o.Errorf(field, "%q is not a scope; write one such as Terminating, NotTerminating, BestEffort, NotBestEffort or PriorityClass", scope)
		}
	}
	return nil
}
