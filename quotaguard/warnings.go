package quotaguard

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
)

// Cause says what a Finding is about.
type Cause int

// The causes.
const (
	// ClusterState is for what may be as intended, or may pass by itself.
	ClusterState Cause = iota
	// BadInput is for a mistake in an object or in the configuration.
	BadInput
	// MissingTenant is for a group whose tenant does not exist. That is a mistake, unless it is yet to be created.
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
	c := v.cluster
	if c.unreadable != nil {
		return findingsOf(ClusterState, fmt.Sprintf("no group can grow: %v", c.unreadable))
	}
	findings := findingsOf(BadInput, v.problems()...)
	for _, q := range c.quotas {
		findings = append(findings, findingsOf(BadInput, q.keysWithoutEffect()...)...)
	}
	chargedPods := sync.OnceValue(c.podsOffOwnNodes)
	for _, g := range c.groups {
		for _, finding := range c.groupFindings(g, chargedPods) {
			findings = append(findings, Finding{finding.Cause, "group " + g.Name + ": " + finding.Text})
		}
	}
	findings = append(findings, findingsOf(ClusterState, c.strayWarnings()...)...)
	if c.Unguarded {
		return append(findings, Finding{ClusterState, "the guard is off, so only maxSize limits the groups"})
	}
	for _, excess := range v.Excesses() {
		findings = append(findings, Finding{ClusterState, excess.String()})
	}
	return findings
}

// problems names each object that is wrong once, although many others may depend on it.
func (v *Verdict) problems() []string {
	c, texts := v.cluster, sets.New[string]()
	problems := c.Problems
	if len(c.Requests.Requests)+len(c.Requests.Buffers) > 0 {
		d, unlock := v.lockDemand()
		problems = slices.Concat(problems, d.requestErrors)
		unlock()
	}
	for _, err := range problems {
		texts.Insert(err.Error())
	}
	for namespace, charges := range c.usage.byNamespace {
		for charge := range charges {
			if by := charge.shape.submission; by != nil && by.HasUnknownQueue && len(c.queues) > 0 {
				texts.Insert(fmt.Sprintf("pods in namespace %s do not name the queue that admitted them, "+
					"so no queue is charged for them; Kueue adds that label from version 0.17", namespace))
			}
		}
	}
	for _, pod := range c.pods.unbound {
		if why, _ := c.whyUnqueued(pod); why != "" {
			texts.Insert(fmt.Sprintf("pods in namespace %s: %s", pod.Namespace, why))
		}
	}
	return sets.List(texts)
}

// strayWarnings names the groups whose nodes are charged to a tenant that the configuration does not give them.
func (c *cluster) strayWarnings() (warnings []string) {
	for s, count := range c.strays {
		why := "the group is not in the configuration"
		if c.group(s.group) != nil {
			why = "the configuration no longer gives the group to that tenant"
		}
		warnings = append(warnings, fmt.Sprintf(
			"group %s: %s is charged for %d of its nodes until they are deleted, although %s",
			s.group, s.tenant, count, why))
	}
	slices.Sort(warnings)
	return warnings
}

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

// isDevice tells nvidia.com/gpu from object counts and from the keys of storage
// and device classes, which hold a slash too.
func isDevice(name string) bool {
	domain, _, found := strings.Cut(name, "/")
	return found && domain != "count" &&
		!strings.HasSuffix(domain, "kubernetes.io") && !strings.HasSuffix(domain, ".k8s.io")
}

func (c *cluster) groupFindings(g *group, chargedPods func() map[string][]*Pod) []Finding {
	switch {
	case g.Unreadable != nil:
		return findingsOf(ClusterState, g.Unreadable.Error())
	case !g.Dedicated():
		return nil
	case c.whyNoLimits(g) != nil:
		return findingsOf(BadInput, "it cannot grow: "+c.whyNoLimits(g).Error())
	case c.whyNoTenant(g) != "":
		return findingsOf(MissingTenant, c.whyNoTenant(g)+", so the group cannot grow")
	case g.whyNoFlavor() != "":
		return findingsOf(BadInput, g.whyNoFlavor()+", so the group cannot grow")
	case g.queue != nil && len(g.budgets) == 0:
		const format = "%s covers none of its node.resources, so it sets no ceiling"
		return findingsOf(BadInput, fmt.Sprintf(format, g.queue.quota))
	case g.queue != nil:
		return slices.Concat(findingsOf(ClusterState, g.unnamedResources()...),
			findingsOf(BadInput, g.unlimitedDevices()...), findingsOf(ClusterState, g.neverFits()...))
	case len(g.quotas) == 0:
		const format = "namespace %s has no quota, so only maxSize limits the group"
		return findingsOf(ClusterState, fmt.Sprintf(format, g.Tenant.Name()))
	case len(g.owners) == 0:
		return findingsOf(ClusterState, g.onlyScopedQuotas())
	case !slices.ContainsFunc(g.owners, func(q *quota) bool { return len(q.Spec.Hard) > 0 }):
		return findingsOf(ClusterState, fmt.Sprintf("%s has no limits, so it sets no ceiling", g.owners[0]))
	}
	blocked := g.neverFits()
	if blocked == nil {
		blocked = c.blockingPods(g, chargedPods)
	}
	return slices.Concat(findingsOf(ClusterState, g.unnamedResources()...),
		findingsOf(BadInput, append(g.deviceTypos(), g.unlimitedDevices()...)...), findingsOf(ClusterState, blocked...))
}

// blockingPods warns if a group's next node would fit but for its tenant's pods on other nodes.
func (c *cluster) blockingPods(g *group, chargedPods func() map[string][]*Pod) (warnings []string) {
	var blocking []budget
	onlyPodsBlock := true
	for _, b := range g.budgets {
		if g.nodesIn(c.balance.free(b), b.cost) == 0 {
			blocking = append(blocking, b)
			onlyPodsBlock = onlyPodsBlock && g.nodesIn(b.hard()-b.quota.nodes[b.resource], b.cost) > 0
		}
	}
	if len(blocking) > 0 && onlyPodsBlock && g.size < g.MaxSize {
		warnings = append(warnings, fmt.Sprintf(
			"only pods on other nodes stand in the way of its next node under %s: %s",
			blocking[0].quota, someOf(c.podsElsewhere(blocking, chargedPods()))))
	}
	return warnings
}

// onlyScopedQuotas is the warning for a dedicated group that only the demand rule limits.
func (g *group) onlyScopedQuotas() string {
	warning := g.Tenant.Name() + " has only scoped quotas, which set no ceiling on nodes"
	if g.MinSize > 0 {
		warning += fmt.Sprintf("; the group grows to its minSize of %d with no pod to justify it", g.MinSize)
	}
	return warning
}

// neverFits warns of the first limit that is less than one node.
func (g *group) neverFits() []string {
	for _, b := range g.budgets {
		if g.nodesIn(b.hard(), b.cost) == 0 {
			f, cost := balance{}.footprint(b), resources.Quantity(b.resource, b.cost)
			return []string{fmt.Sprintf("no node can ever fit: one takes %s %s, and %s sets %s to %s",
				cost.String(), b.resource, f.Quota, f.limited(), f.Hard.String())}
		}
	}
	return nil
}

// deviceTypos warns of a device that no quota limits while one limits a very similar name, such as nvidia.com/gpus.
func (g *group) deviceTypos() (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(g.Resources)) {
		limitsIt := func(q *quota) bool { return q.bounds[name].key != "" }
		if !isDevice(string(name)) || slices.ContainsFunc(g.owners, limitsIt) {
			continue
		}
		for _, q := range g.owners {
			for _, other := range slices.Sorted(maps.Keys(q.bounds)) {
				if levenshtein.ComputeDistance(string(name), string(other)) <= 2 {
					warnings = append(warnings,
						fmt.Sprintf("no quota limits its %s; did %s mean that by %s?", name, q, q.bounds[other].key))
				}
			}
		}
	}
	return warnings
}

// unlimitedDevices warns if a group's GPUs are under no limit, although a queue or a device class has one on others.
func (g *group) unlimitedDevices() []string {
	isOfDevices := func(name corev1.ResourceName) bool { return isDevice(string(name)) || dra.IsResource(name) }
	hasDevices := slices.ContainsFunc(slices.Collect(maps.Keys(g.cost)), isOfDevices)
	if !hasDevices || slices.ContainsFunc(g.budgets, func(b budget) bool { return isOfDevices(b.resource) }) {
		return nil
	}
	const format = "nothing limits its devices: %s limits %s, which they do not count as"
	for _, q := range g.owners {
		for _, name := range slices.Sorted(maps.Keys(q.bounds)) {
			if dra.IsResource(name) {
				return []string{fmt.Sprintf(format, q, name)}
			}
		}
	}
	if g.queue != nil {
		for _, slot := range g.queue.FlavorResources() {
			if !corehelper.IsStandardQuotaResourceName(core.ResourceName(slot.Resource)) {
				return []string{fmt.Sprintf(format, g.queue.quota, slot.Resource)}
			}
		}
	}
	return nil
}

// unnamedResources warns of a quota on a resource that the group leaves at its default size, since such a resource
// does not cap the group.
func (g *group) unnamedResources() (warnings []string) {
	defaulted := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for _, name := range defaulted {
		if _, named := g.Resources[name]; named {
			continue
		}
		const format = "%s limits %s, but that does not cap the group, whose node.resources leaves it out"
		if i := slices.IndexFunc(g.owners, func(q *quota) bool { return q.bounds[name].key != "" }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf(format, g.owners[i], name))
		} else if g.queue != nil && g.queue.Covers(name) {
			warnings = append(warnings, fmt.Sprintf(format, g.queue.quota, name))
		}
	}
	return warnings
}

// podsOffOwnNodes finds, by namespace, the pods that are in some quota's footprint.
func (c *cluster) podsOffOwnNodes() map[string][]*Pod {
	byNamespace := map[string][]*Pod{}
	for name, onNode := range c.pods.byNode {
		payer := c.payerOn(name)
		isCharged := func(q *quota) bool { return len(q.owns) > 0 && !c.pays(q, payer) }
		for _, pod := range onNode.pods {
			ns := c.namespaces[pod.Namespace]
			if ns != nil && pod.node != "" && pod.isCharged(c.Now) && slices.ContainsFunc(ns.quotas, isCharged) {
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
			}
		}
	}
	return byNamespace
}

func (c *cluster) podsElsewhere(budgets []budget, byNamespace map[string][]*Pod) []*Pod {
	pods := sets.New[*Pod]()
	for _, b := range budgets {
		for namespace := range b.quota.covers {
			for _, pod := range byNamespace[namespace] {
				if pod.shape.Requests[b.resource] > 0 && !c.pays(b.quota, c.payerOn(pod.node)) {
					pods.Insert(pod)
				}
			}
		}
	}
	return pods.UnsortedList()
}

// someOf names the first few pods.
func someOf(pods []*Pod) string {
	const most = 5
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.String()
	}
	slices.Sort(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
