package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// checkLimits checks the quotas that one object of a quota source stands for.
func checkLimits(o *manifest.Object, object metav1.Object, report *Diagnostics) error {
	for _, q := range source.Assemble([]metav1.Object{object}).Quotas {
		field := cmp.Or(q.Object.FieldPath, "spec.quota")
		if q.Selects == nil {
			field = "spec"
		}
		// A Capsule Tenant need not limit anything.
		mustHaveLimits := o.Kind != capsule.TenantKind.Name && q.Unreadable == nil
		if mustHaveLimits && len(q.Spec.Hard) == 0 {
			report.warnf("%s: %s has no %s.hard, so it limits nothing", o.Location(), o, field)
		}
		if err := checkScopes(o, field, q.Spec, report); err != nil {
			return err
		}
	}
	return nil
}

// checkProfile fails for a label that would override a limit with a bad value, and checks the Profile's quotas.
func checkProfile(o *manifest.Object, expansion profile.Expansion, report *Diagnostics) error {
	if len(expansion.BadLabels) > 0 {
		bad := expansion.BadLabels[0]
		return o.Errorf("metadata.labels["+bad.Label+"]", "%v", bad.Err)
	}
	for _, q := range expansion.Quotas {
		if err := checkScopes(o, "spec.resourceQuotaSpec", q.Spec, report); err != nil {
			return err
		}
	}
	return nil
}

var scopeOperators = []corev1.ScopeSelectorOperator{
	corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn, corev1.ScopeSelectorOpExists,
	corev1.ScopeSelectorOpDoesNotExist,
}

// checkScopes fails for a scope or an operator that does not exist, since a quota with any scope sets no ceiling,
// and a typo would lift it in silence. It warns of a key that Kubernetes does not allow beside a scope.
func checkScopes(o *manifest.Object, field string, spec corev1.ResourceQuotaSpec, report *Diagnostics) error {
	fieldOfScope := map[corev1.ResourceQuotaScope]string{}
	for i, scope := range spec.Scopes {
		fieldOfScope[scope] = fmt.Sprintf("%s.scopes[%d]", field, i)
	}
	for i, requirement := range ptr.Deref(spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions {
		at := fmt.Sprintf("%s.scopeSelector.matchExpressions[%d]", field, i)
		if !slices.Contains(scopeOperators, requirement.Operator) {
			return o.Errorf(at+".operator", "want In, NotIn, Exists or DoesNotExist, got %q", requirement.Operator)
		}
		fieldOfScope[requirement.ScopeName] = at + ".scopeName"
	}
	for _, scope := range slices.Sorted(maps.Keys(fieldOfScope)) {
		coreScope := core.ResourceQuotaScope(scope)
		isKnown := corehelper.IsStandardResourceQuotaScope(coreScope) ||
			scope == corev1.ResourceQuotaScopeCrossNamespacePodAffinity
		if !isKnown {
			return o.Errorf(fieldOfScope[scope], "%q is not a scope; "+
				"write one such as Terminating, NotTerminating, BestEffort, NotBestEffort or PriorityClass", scope)
		}
		for _, key := range slices.Sorted(maps.Keys(spec.Hard)) {
			name := core.ResourceName(key)
			if corehelper.IsStandardQuotaResourceName(name) &&
				!corehelper.IsResourceQuotaScopeValidForResource(coreScope, name) {
				report.warnf("%v", o.Errorf(fieldOfScope[scope],
					"Kubernetes refuses the scope %s beside the key %s; move one to a quota of its own", scope, key))
			}
		}
	}
	return nil
}

// checkRequestFlags warns of ProvisioningRequests and CapacityBuffers that cluster-autoscaler would not act on.
func checkRequestFlags(s *quotaguard.Snapshot, report *Diagnostics) {
	options, _ := caoptions.Parse(s.AutoscalerFlags) // the configuration has been validated
	const format = "autoscalerFlags lacks --%s, so no %s counts as demand"
	if len(s.Requests.Requests) > 0 && !options.ProvisioningRequests {
		report.warnf(format, "enable-provisioning-requests", provisioning.RequestKind.Name)
	}
	if len(s.Requests.Buffers) > 0 && !options.CapacityBuffers {
		report.warnf(format, "capacity-buffer-pod-injection-enabled", provisioning.BufferKind.Name)
	}
}

// checkSelectors notes where a cluster quota may miss a namespace only because the files lack that namespace's
// labels. declared holds the namespaces whose labels the files do have.
func checkSelectors(s *quotaguard.Snapshot, declared sets.Set[string], report *Diagnostics) {
	isNamespaced := func(q quotaguard.Quota) bool { return q.Selects == nil }
	clusterQuotas := slices.DeleteFunc(slices.Clone(s.Quotas), isNamespaced)
	if len(clusterQuotas) == 0 {
		return
	}
	tenantQuotas, inUse := sets.New[string](), sets.New[string]()
	for _, group := range s.Groups {
		tenantQuotas.Insert(group.Tenant.ClusterQuota)
		inUse.Insert(group.Tenant.Namespace)
	}
	for _, pod := range s.Pods {
		inUse.Insert(pod.Namespace)
	}

	selectingNothing := sets.New[string]()
	for _, q := range clusterQuotas {
		// The guard has a warning of its own for a quota that is a group's tenant.
		if !slices.ContainsFunc(s.Namespaces, q.Selects) && !tenantQuotas.Has(q.Object.Name) {
			selectingNothing.Insert(q.Object.Name)
		}
	}
	if len(selectingNothing) > 0 {
		report.notef("cluster quotas that select no namespace in the files limit nothing: %s",
			firstAndCount(selectingNothing))
	}

	unselected := sets.New[string]()
	for _, ns := range s.Namespaces {
		selects := func(q quotaguard.Quota) bool { return q.Selects(ns) }
		if inUse.Has(ns.Name) && !declared.Has(ns.Name) && !slices.ContainsFunc(clusterQuotas, selects) {
			unselected.Insert(ns.Name)
		}
	}
	if len(unselected) > 0 {
		report.notef("no cluster quota selects these namespaces, "+
			"perhaps since the files have no Namespace object with their labels: %s", firstAndCount(unselected))
	}
}

// firstAndCount gives the first of some names, and how many more there are.
func firstAndCount(names sets.Set[string]) string {
	first := sets.List(names)[0]
	if len(names) == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, len(names)-1)
}
