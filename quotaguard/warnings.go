package quotaguard

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"
)

// Cause says what a Finding is about.
type Cause int

// The causes.
const (
	// ClusterState means something that may be as intended, or may pass by itself.
	ClusterState Cause = iota
	// BadInput means a mistake in an object or in the configuration.
	BadInput
	// MissingTenant means a group whose tenant does not exist. That is a mistake, unless it is yet to be created.
	MissingTenant
)

// Finding is a warning with its cause.
type Finding struct {
	Cause Cause
	Text  string
}

func findingsOf(cause Cause, texts ...string) (findings []Finding) {
	for _, text := range texts {
		findings = append(findings, Finding{cause, text})
	}
	return findings
}

// Warnings lists the texts of the Findings.
func (v *Verdict) Warnings() (warnings []string) {
	for _, finding := range v.Findings() {
		warnings = append(warnings, finding.Text)
	}
	return warnings
}

// Findings lists what an operator should know about the quotas and groups.
func (v *Verdict) Findings() []Finding {
	if v.observed != nil {
		return v.observed.Findings()
	}
	m := v.measured
	if err := m.input.unreadable; err != nil && (m.input.IgnoreFailures || m.input.Observe) {
		return findingsOf(ClusterState, fmt.Sprintf("groups may pass the limits that cannot be read: %v", err))
	}
	if m.input.unreadable != nil {
		return findingsOf(ClusterState, fmt.Sprintf("no group can grow: %v", m.input.unreadable))
	}
	findings := findingsOf(BadInput, v.problems()...)
	for _, q := range m.tenancy.quotas {
		findings = append(findings, findingsOf(BadInput, q.keysWithoutEffect()...)...)
	}
	podsElsewhere := sync.OnceValue(m.podsOnUnpaidNodes)
	for _, ceiling := range m.ceilings.groups {
		for _, finding := range m.groupFindings(ceiling, podsElsewhere) {
			findings = append(findings, Finding{finding.Cause, "group " + ceiling.group.Name + ": " + finding.Text})
		}
	}
	findings = append(findings, findingsOf(ClusterState, m.reassignedNodes()...)...)
	if m.input.Unguarded {
		return append(findings, Finding{ClusterState, "the guard is off, so only maxSize limits the groups"})
	}
	if m.input.Observe {
		findings = append(findings, Finding{ClusterState, "mode is observe, so no group is held to its headroom"})
	}
	for _, excess := range v.Excesses() {
		findings = append(findings, Finding{ClusterState, excess.String()})
	}
	return findings
}

// problems names each object that is wrong once, although many others may depend on it.
func (v *Verdict) problems() []string {
	m := v.measured
	problems := m.input.Problems
	if len(m.input.Requests.Requests)+len(m.input.Requests.Buffers) > 0 {
		d, unlock := v.lockDemand()
		problems = slices.Concat(problems, d.pods.requestErrors)
		unlock()
	}
	texts := sets.New[string]()
	for _, err := range problems {
		texts.Insert(err.Error())
	}
	for namespace, counts := range m.footprints.usage.byNamespace {
		for key := range counts {
			if by := key.class.submission; by != nil && by.HasUnknownQueue && len(m.tenancy.queues) > 0 {
				texts.Insert(fmt.Sprintf("pods in namespace %s do not name the queue that admitted them, "+
					"so no queue is charged for them; Kueue adds that label from version 0.17", namespace))
			}
		}
	}
	for _, pod := range m.input.pods.unbound {
		if why, _ := m.tenancy.whyUnqueued(pod); why != "" {
			texts.Insert(fmt.Sprintf("pods in namespace %s: %s", pod.Namespace, why))
		}
	}
	return sets.List(texts)
}

// reassignedNodes warns of the nodes that are charged to a tenant which the configuration does not give their group.
func (m *measurement) reassignedNodes() (warnings []string) {
	for r, count := range m.footprints.payers.reassigned {
		why := "the group is not in the configuration"
		if m.tenancy.group(r.group) != nil {
			why = "the configuration no longer gives the group to that tenant"
		}
		warnings = append(warnings, fmt.Sprintf(
			"group %s: %s is charged for %d of its nodes until they are deleted, although %s",
			r.group, r.tenant, count, why))
	}
	slices.Sort(warnings)
	return warnings
}

// keysWithoutEffect warns of the keys in a quota that look like limits and limit nothing.
func (q *quota) keysWithoutEffect() (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(q.Spec.Hard)) {
		name, limits := limitedResource(key)
		name = corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(name), "request."), "limit."))
		_, hasCorrectKey := q.bounds[name]
		switch {
		case limits:
		case isDevice(string(name)) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
			if !hasCorrectKey {
				warnings = append(warnings, fmt.Sprintf(
					"%s: Kubernetes ignores the key %s, so it limits nothing; write requests.%s", q, key, name))
			}
		case !strings.ContainsAny(string(key), "/") && !corehelper.IsStandardQuotaResourceName(core.ResourceName(key)):
			warnings = append(warnings, fmt.Sprintf("%s: %s is not a quota key, so it limits nothing; "+
				"keys look like requests.cpu, limits.memory or requests.nvidia.com/gpu", q, key))
		}
	}
	return warnings
}

// isDevice reports whether a name is an extended resource such as nvidia.com/gpu. Object counts and the keys of
// storage and device classes are not, although they have a slash too.
func isDevice(name string) bool {
	domain, _, found := strings.Cut(name, "/")
	return found && domain != "count" &&
		!strings.HasSuffix(domain, "kubernetes.io") && !strings.HasSuffix(domain, ".k8s.io")
}

// someOf names the first few pods.
func someOf(pods []*Pod) string {
	const maxNamed = 5
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.String()
	}
	slices.Sort(names)
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
