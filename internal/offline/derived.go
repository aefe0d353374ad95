package offline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/internal/platforms/profile"
)

// profileObjects is what Kubeflow's controller would create for the Profiles.
type profileObjects struct {
	namespaces []*corev1.Namespace
	quotas     []*corev1.ResourceQuota
	warnings   []string
}

// expandProfiles returns the namespaces and the quotas of the Profiles among some objects.
func expandProfiles(settings *profile.Settings, objects []metav1.Object) (result profileObjects) {
	specs := map[klog.ObjectRef]corev1.ResourceQuotaSpec{}
	for _, p := range platforms.OfType[*profile.Profile](objects) {
		expansion := p.Expand(settings, nil)
		result.namespaces = append(result.namespaces, expansion.Namespace)
		result.quotas = append(result.quotas, expansion.Quotas...)
		result.warnings = append(result.warnings, expansion.Warnings...)
		for _, bad := range expansion.BadLabels {
			warning := fmt.Sprintf("Profile %s: metadata.labels[%s] is ignored: %v", p.Name, bad.Label, bad.Err)
			result.warnings = append(result.warnings, warning)
		}
		for _, quota := range expansion.Quotas {
			specs[klog.KObj(quota)] = quota.Spec
		}
	}
	for _, given := range platforms.OfType[*corev1.ResourceQuota](objects) {
		if spec, isDerived := specs[klog.KObj(given)]; isDerived && !equality.Semantic.DeepEqual(spec, given.Spec) {
			const format = "quota %s differs from what its Profile says, and the Profile's limits are used"
			result.warnings = append(result.warnings, fmt.Sprintf(format, klog.KObj(given)))
		}
	}
	return result
}

// expandCapsule returns the ResourceQuotas with fixed limits that Capsule's controller would write.
func expandCapsule(objects []metav1.Object, namespaces []*corev1.Namespace) ([]*corev1.ResourceQuota, []error) {
	tenants := capsule.Collect(objects)
	quotas, problems := tenants.FixedQuotas(namespaces)
	if len(tenants.Claims) > 0 {
		return quotas, problems
	}
	// Without the claims, only a dumped ResourceQuota tells how much of its pool a namespace has, so that one stays.
	dumped := sets.New[klog.ObjectRef]()
	for _, given := range platforms.OfType[*corev1.ResourceQuota](objects) {
		if capsule.IsOfPool(&given.ObjectMeta) {
			dumped.Insert(klog.KObj(given))
		}
	}
	return slices.DeleteFunc(quotas, func(q *corev1.ResourceQuota) bool { return dumped.Has(klog.KObj(q)) }), problems
}

// withDerivedQuotas returns the objects with the ResourceQuotas that controllers would write. Each replaces a given
// one of the same name, as its controller would overwrite that.
func withDerivedQuotas(objects []metav1.Object, derived []*corev1.ResourceQuota) []metav1.Object {
	names := sets.New[klog.ObjectRef]()
	for _, quota := range derived {
		names.Insert(klog.KObj(quota))
	}
	result := slices.DeleteFunc(slices.Clone(objects), func(object metav1.Object) bool {
		_, isQuota := object.(*corev1.ResourceQuota)
		return isQuota && names.Has(klog.KObj(object))
	})
	for _, quota := range derived {
		result = append(result, quota)
	}
	return result
}
