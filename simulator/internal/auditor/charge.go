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

// limitsPods reports whether a quota key limits pods or their resources, as opposed to, say, a count of Services.
func limitsPods(key corev1.ResourceName) bool {
	name := resourceOf(key)
	isNodeResource := slices.Contains([]corev1.ResourceName{"cpu", "memory", "ephemeral-storage", "pods"}, name) ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) || strings.Contains(string(name), "/")
	return isNodeResource && slices.Contains(keysFor(name), key)
}

// charge returns what a pod is surely charged under one key of a quota. It is 0 if the pod is outside the quota's
// scopes or queue.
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
		return amountOf(name, resourcehelper.PodLimits(l.podAsCounted(p), resourcehelper.PodResourcesOptions{})[name])
	}
	if own, _ := p.claimsOf(); len(own) > 0 && len(l.scopes) == 0 && l.queue == "" {
		return plus(l.requestsOf(p)[name], e.claimedDevices(own...)[name])
	}
	return l.requestsOf(p)[name]
}

// podAsCounted returns a pod as a quota counts it: the pod itself, or for a containersOnly quota a copy without
// overhead and sidecars.
func (l *limit) podAsCounted(p *pod) *corev1.Pod {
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

// requestsOf returns a pod's requests as this quota counts them.
func (l *limit) requestsOf(p *pod) amounts {
	if seen := l.podAsCounted(p); seen != p.Pod {
		return requestsOf(seen)
	}
	return p.requests
}

// inScope reports whether a pod surely matches a quota's scope. It matches no scope that the auditor does not know.
func (p *pod) inScope(scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (p.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		isBestEffort := p.Status.QOSClass == corev1.PodQOSBestEffort
		return isBestEffort == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		switch scope.Operator {
		case corev1.ScopeSelectorOpExists:
			return p.Spec.PriorityClassName != ""
		case corev1.ScopeSelectorOpDoesNotExist:
			return p.Spec.PriorityClassName == ""
		case corev1.ScopeSelectorOpIn:
			return slices.Contains(scope.Values, p.Spec.PriorityClassName)
		case corev1.ScopeSelectorOpNotIn:
			return !slices.Contains(scope.Values, p.Spec.PriorityClassName)
		}
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(p.requiredTerms(), func(t corev1.PodAffinityTerm) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		})
	}
	return false
}

// requiredTerms returns a pod's required affinity and anti-affinity terms towards other pods.
func (p *pod) requiredTerms() (terms []corev1.PodAffinityTerm) {
	if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		terms = append(terms, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	return terms
}
