package manifest

import (
	"slices"
	"strings"
)

// platformDomains holds the DNS domains of the supported platforms and of cluster-autoscaler. They appear as API
// groups, and as the prefixes of labels and annotations. Each includes its subdomains.
var platformDomains = []string{
	"cluster-autoscaler.kubernetes.io", "autoscaling.x-k8s.io",
	"kueue.x-k8s.io",
	"volcano.sh", "scheduling.k8s.io", "run.ai", "kai.scheduler", "scheduling.x-k8s.io",
	"capsule.clastix.io", "projectcapsule.dev",
	"quota.openshift.io", "quota.kubesphere.io", "tenant.kubesphere.io", "management.cattle.io", "field.cattle.io",
	"hnc.x-k8s.io",
	"kubeflow.org", "jobset.x-k8s.io", "jobset.sigs.k8s.io", "leaderworkerset.x-k8s.io", "leaderworkerset.sigs.k8s.io",
	"ray.io",
	"resource.k8s.io", "kubescheduler.config.k8s.io",
}

// kaiKeys holds the annotations of the KAI Scheduler that have no prefix.
var kaiKeys = []string{"pod-group-name", "gpu-fraction", "gpu-fraction-num-devices", "gpu-memory"}

// PlatformDomains lists the domains that IsPlatformGroup knows.
func PlatformDomains() []string { return slices.Clone(platformDomains) }

// IsPlatformGroup reports whether an API group belongs to a supported platform or to cluster-autoscaler.
func IsPlatformGroup(group string) bool {
	return slices.ContainsFunc(platformDomains, func(domain string) bool {
		subdomain, found := strings.CutSuffix(group, domain)
		return found && (subdomain == "" || strings.HasSuffix(subdomain, "."))
	})
}

// IsPlatformKey reports whether the key of a label or an annotation belongs to a supported platform or to
// cluster-autoscaler.
func IsPlatformKey(key string) bool {
	if prefix, _, found := strings.Cut(key, "/"); found {
		return IsPlatformGroup(prefix)
	}
	return slices.Contains(kaiKeys, key)
}
