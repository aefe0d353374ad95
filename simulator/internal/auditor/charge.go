package auditor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// resourceOf strips a quota key down to the resource that it is about.
func resourceOf(key corev1.ResourceName) corev1.ResourceName {
	if key == "count/pods" {
		return corev1.ResourcePods
	}
	return corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(key), "requests."), "limits."))
}

func limitsPods(key corev1.ResourceName) bool {
	name := resourceOf(key)
	isNodeResource := slices.Contains([]corev1.ResourceName{"cpu", "memory", "ephemeral-storage", "pods"}, name) ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) || strings.Contains(string(name), "/")
	return isNodeResource && slices.Contains(keysFor(name), key)
}

// charge is what a pod surely takes of one key of a quota.
func (e *evidence) charge(l *limit, p *pod, key corev1.ResourceName) int64 {
	if l.queue != "" && !slices.Contains(e.queuesOf(p), l.queue) {
		return 0
	}
	if key == kaiGPUKey {
		return p.kaiGPUs()
	}
	for _, scope := range l.scopes {
		if !p.inScope(scope) {
			return 0
		}
	}
	name := resourceOf(key)
	if strings.HasPrefix(string(key), "limits.") {
		return amountOf(name, resourcehelper.PodLimits(l.view(p), resourcehelper.PodResourcesOptions{})[name])
	}
	if own, _ := p.claimsOf(); len(own) > 0 && len(l.scopes) == 0 && l.queue == "" {
		return plus(l.requestsOf(p)[name], e.claimed(own...)[name])
	}
	return l.requestsOf(p)[name]
}

// view is a pod as a quota sees it.
func (l *limit) view(p *pod) *corev1.Pod {
	if !l.containersOnly || len(p.Spec.InitContainers)+len(p.Spec.Overhead) == 0 {
		return p.Pod
	}
	seen := p.DeepCopy()
	seen.Spec.Overhead = nil
	for i := range seen.Spec.InitContainers {
		seen.Spec.InitContainers[i].RestartPolicy = nil
	}
	return seen
}

func (l *limit) requestsOf(p *pod) amounts {
	if seen := l.view(p); seen != p.Pod {
		return requestsOf(seen)
	}
	return p.requests
}

func (p *pod) inScope(scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (p.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		isBestEffort := p.Status.QOSClass == corev1.PodQOSBestEffort
		return isBestEffort == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		named, listed := p.Spec.PriorityClassName != "", slices.Contains(scope.Values, p.Spec.PriorityClassName)
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpExists: named, corev1.ScopeSelectorOpDoesNotExist: !named,
			corev1.ScopeSelectorOpIn: listed, corev1.ScopeSelectorOpNotIn: !listed,
		}[scope.Operator]
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(p.requiredTerms(), func(t corev1.PodAffinityTerm) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		})
	}
	return false
}

func (p *pod) requiredTerms() (terms []corev1.PodAffinityTerm) {
	if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		terms = append(terms, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	return terms
}
