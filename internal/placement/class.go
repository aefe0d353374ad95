package placement

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// class is an equivalence class of pending pods or template daemons. They have the same namespace, Spec and device
// needs, and agree in every label that a selector reads, so the plugins can share their state among them.
type class struct {
	id int
	// pod is the first pod of the class, and stands for all of them.
	pod *Pod
	// rules holds the pods' node rules. It is nil if the class has only daemons.
	rules *nodeRules
	plain bool
	// devices holds the devices that each pod needs, or nil if it needs none.
	devices *deviceNeeds
	// hasTopologyRules is set if it has pod affinity, anti-affinity or spread, or is the target of anti-affinity.
	hasTopologyRules bool

	// affinity and antiAffinity hold the pods' required terms.
	affinity, antiAffinity []fwk.AffinityTerm
	spreads                []spreadRule
	// excludedBy holds the bound pods whose required anti-affinity selects this class.
	excludedBy []boundPod
	// affects lists the classes whose choice of nodes changes when one of its pods is placed.
	affects []*class
	// awaitsPods is set if its affinity matches a pod that is pending too.
	awaitsPods bool

	// ports and topology cache the PreFilter results for the unchanged cluster. They are computed on first use.
	ports    fwk.CycleState
	topology *topologyState
}

// canRelax reports whether a node that rejects the class now may accept it after other pods are placed. Only pod
// affinity and topology spread have that effect.
func (c *class) canRelax() bool { return len(c.affinity) > 0 || len(c.spreads) > 0 }

// AwaitsPods reports whether the pod's required affinity selects a pending pod of another class, so that it may fit
// once that pod has a node.
func (p *PendingPod) AwaitsPods() bool { return p.class != nil && p.class.awaitsPods }

// classify assigns a class to each pending pod and template daemon. It ignores labels that no selector reads, so the
// pods of a StatefulSet or an indexed Job share one class.
func (c *constraints) classify(groups []*antiAffinityGroup) {
	selected := sets.New[string]()
	c.eachSpec(groups, func(spec *corev1.PodSpec) {
		for _, term := range requiredTerms(spec) {
			selected.Insert(selectorKeys(term.LabelSelector)...)
		}
		for _, constraint := range spec.TopologySpreadConstraints {
			selected.Insert(selectorKeys(constraint.LabelSelector)...).Insert(constraint.MatchLabelKeys...)
		}
	})
	type key struct {
		namespace, labels string
		spec              *Spec
		devices           *deviceNeeds
		plain             bool
	}
	classes := map[key]*class{}
	selectedLabels := map[*labels.Set]string{}
	classOf := func(pod *Pod) *class {
		if _, known := selectedLabels[pod.labels]; !known {
			selectedLabels[pod.labels] = labelsKey(*pod.labels, selected)
		}
		needs := c.cluster.devices.needsOf(pod)
		k := key{pod.Namespace, selectedLabels[pod.labels], pod.Spec, needs, !c.cluster.hasOwnConstraints(pod)}
		if classes[k] == nil {
			classes[k] = c.addClass(pod)
		}
		return classes[k]
	}
	for _, pod := range c.cluster.Pending {
		pod.class = classOf(pod.Pod)
		pod.class.rules = pod.shape.rules
	}
	for _, template := range c.cluster.objects.Templates {
		for _, pod := range template.Pods.All() {
			c.daemonsOf[template] = append(c.daemonsOf[template], classOf(pod))
		}
	}
}

// labelsKey returns a string that is equal for label sets which agree in the given keys.
func labelsKey(all labels.Set, keys sets.Set[string]) string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !keys.Has(key) })
	return kept.String()
}

// addClass creates the class that a pod stands for, and parses its topology rules.
func (c *constraints) addClass(pod *Pod) *class {
	added := &class{id: len(c.classes), pod: pod, plain: !c.cluster.hasOwnConstraints(pod)}
	added.devices = c.cluster.devices.needsOf(pod)
	if !added.plain {
		added.affinity = termsOf(pod, fwk.GetPodAffinityTerms)
		added.antiAffinity = termsOf(pod, fwk.GetPodAntiAffinityTerms)
		added.spreads = spreadRulesOf(pod)
		spec := &pod.Spec.Pod.Spec
		added.hasTopologyRules = len(requiredTerms(spec))+len(spec.TopologySpreadConstraints) > 0
	}
	c.classes = append(c.classes, added)
	return added
}

// linkClasses records which classes affect each other through affinity, anti-affinity or spread. It also marks each
// class that an anti-affinity term selects as not plain.
func (c *constraints) linkClasses(groups []*antiAffinityGroup) {
	index := newLabelIndex[*class]()
	for _, each := range c.classes {
		index.add(each, labelsOf(each.pod))
	}
	for _, group := range groups {
		for _, target := range index.matchTerms(group.terms, c.namespaceLabels) {
			target.plain = false
			target.hasTopologyRules = true
			target.excludedBy = append(target.excludedBy, group.pods...)
		}
	}
	type link struct{ from, to *class }
	linked := sets.New[link]()
	connect := func(from, to *class) {
		if !linked.Has(link{from, to}) {
			linked.Insert(link{from, to})
			from.affects = append(from.affects, to)
		}
	}
	for _, each := range c.classes {
		for _, target := range index.matchTerms(each.antiAffinity, c.namespaceLabels) {
			target.plain = false
			target.hasTopologyRules = true
			connect(each, target)
			connect(target, each)
		}
		for _, target := range index.matchTerms(each.affinity, c.namespaceLabels) {
			// A class without node rules has only daemons, which are not pending.
			each.awaitsPods = each.awaitsPods || (target != each && target.rules != nil)
			connect(target, each)
		}
		for _, spread := range each.spreads {
			for _, target := range index.match(each.pod.Namespace, spread.selector) {
				connect(target, each)
			}
		}
	}
}
