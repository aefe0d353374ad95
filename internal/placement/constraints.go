package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// constraints knows which pods matter to which, for the pods that are not plain.
type constraints struct {
	cluster *Cluster
	plugins *plugins
	storage *storage

	classes []*class
	// daemonsOf holds the classes of each template's pods.
	daemonsOf map[*Node][]*class
	// signatures is equal for templates that no plugin can tell apart.
	signatures map[*Node]string

	namespaceLabels map[string]labels.Set
	// bound is filled when it is first needed.
	bound   *labelIndex[boundPod]
	domains map[domainsKey][]*Node
}

// boundPod is a pod on a node.
type boundPod struct {
	pod  *Pod
	node *Node
}

// class is pending pods, or daemons, that no topology rule can tell apart.
type class struct {
	id    int
	pod   *Pod
	rules *nodeRules
	plain bool
	// devices is nil if it needs none.
	devices *deviceNeeds
	// hasTopologyRules is set if it has pod affinity, anti-affinity or spread, or is the target of anti-affinity.
	hasTopologyRules bool

	affinity, antiAffinity []fwk.AffinityTerm
	spreads                []spreadRule
	// repelledBy holds the bound pods whose anti-affinity it matches.
	repelledBy []boundPod
	// affects lists the classes whose choice of nodes changes when one of its pods is placed.
	affects []*class
	// awaitsPods is set if its affinity matches a pod that is pending too.
	awaitsPods bool

	// ports and topology are filled when they are first needed.
	ports    fwk.CycleState
	topology *topologyState
}

// canRelax reports whether a node that rejects it may accept it after other pods are placed.
func (c *class) canRelax() bool { return len(c.affinity) > 0 || len(c.spreads) > 0 }

// AwaitsPods reports whether its required affinity matches another pending pod,
// so that it may fit once that one has a node.
func (p *PendingPod) AwaitsPods() bool { return p.class != nil && p.class.awaitsPods }

// newConstraints returns nil if no pod has a rule that can concern a pending pod.
func newConstraints(cluster *Cluster) *constraints {
	if len(cluster.Pending) == 0 {
		return nil
	}
	repellers := findRepellers(cluster.objects.Nodes)
	daemonsRepel := len(findRepellers(cluster.objects.Templates)) > 0
	isConstrained := func(pod *PendingPod) bool { return cluster.constrains(pod.Pod) }
	if len(repellers) == 0 && !daemonsRepel && !slices.ContainsFunc(cluster.Pending, isConstrained) {
		return nil
	}
	c := &constraints{
		cluster:         cluster,
		daemonsOf:       map[*Node][]*class{},
		namespaceLabels: map[string]labels.Set{},
		domains:         map[domainsKey][]*Node{},
	}
	for _, namespace := range cluster.objects.Namespaces {
		c.namespaceLabels[namespace.Name] = namespace.Labels
	}
	c.classify(repellers)
	c.relate(repellers)
	allPlain := true
	for _, pod := range cluster.Pending {
		pod.constrained = !pod.class.plain
		allPlain = allPlain && pod.class.plain
	}
	for _, pod := range cluster.Pending {
		if allPlain || (pod.class.plain && len(pod.class.affects) == 0) {
			pod.class = nil
		}
	}
	if allPlain {
		return nil
	}
	c.plugins = newPlugins(c)
	c.storage = newStorage(c)
	c.sign(repellers)
	return c
}

// repellers are bound pods that have the same required anti-affinity.
type repellers struct {
	terms []fwk.AffinityTerm
	pods  []boundPod
}

func findRepellers(nodes []*Node) []*repellers {
	type key struct {
		namespace string
		spec      *Spec
	}
	var all []*repellers
	known := map[key]*repellers{}
	for _, node := range nodes {
		for _, pod := range node.Pods.orEmpty().withAntiAffinity {
			r := known[key{pod.Namespace, pod.Spec}]
			if r == nil {
				r = &repellers{terms: termsOf(pod, fwk.GetPodAntiAffinityTerms)}
				known[key{pod.Namespace, pod.Spec}], all = r, append(all, r)
			}
			r.pods = append(r.pods, boundPod{pod, node})
		}
	}
	return all
}

func termsOf(pod *Pod, pick func(*corev1.Affinity) []corev1.PodAffinityTerm) []fwk.AffinityTerm {
	picked := pick(pod.Spec.Pod.Spec.Affinity)
	if len(picked) == 0 {
		return nil
	}
	terms, _ := fwk.GetAffinityTerms(pod.object(), picked) // the plugin reports a term that does not parse
	return terms
}

// eachSpec calls visit with the spec of every pod whose rules can concern a pending pod, once each.
func (c *constraints) eachSpec(repellers []*repellers, visit func(*corev1.PodSpec)) {
	specs := sets.New[*Spec]()
	for _, pod := range c.cluster.Pending {
		specs.Insert(pod.Spec)
	}
	for _, template := range c.cluster.objects.Templates {
		for _, pod := range template.Pods.All() {
			specs.Insert(pod.Spec)
		}
	}
	for _, r := range repellers {
		specs.Insert(r.pods[0].pod.Spec)
	}
	for spec := range specs {
		visit(&spec.Pod.Spec)
	}
}

func requiredTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	return slices.Concat(fwk.GetPodAffinityTerms(spec.Affinity), fwk.GetPodAntiAffinityTerms(spec.Affinity))
}

// classify gives each pending pod and daemon its class. Labels that no selector
// reads make no difference, so the pods of a StatefulSet or an indexed Job are one class.
func (c *constraints) classify(repellers []*repellers) {
	selected := sets.New[string]()
	c.eachSpec(repellers, func(spec *corev1.PodSpec) {
		for _, term := range requiredTerms(spec) {
			selected.Insert(keysOf(term.LabelSelector)...)
		}
		for _, constraint := range spec.TopologySpreadConstraints {
			selected.Insert(keysOf(constraint.LabelSelector)...).Insert(constraint.MatchLabelKeys...)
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
			selectedLabels[pod.labels] = restrict(*pod.labels, selected)
		}
		needs := c.cluster.devices.needsOf(pod)
		k := key{pod.Namespace, selectedLabels[pod.labels], pod.Spec, needs, !c.cluster.constrains(pod)}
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

func restrict(all labels.Set, keys sets.Set[string]) string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !keys.Has(key) })
	return kept.String()
}

func (c *constraints) addClass(pod *Pod) *class {
	added := &class{id: len(c.classes), pod: pod, plain: !c.cluster.constrains(pod)}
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

// relate finds the classes that each rule selects. A class that is the target of anti-affinity is not plain.
func (c *constraints) relate(repellers []*repellers) {
	index := newLabelIndex[*class]()
	for _, each := range c.classes {
		index.add(each, labelsOf(each.pod))
	}
	for _, r := range repellers {
		for _, target := range index.matchTerms(r.terms, c.namespaceLabels) {
			target.plain, target.hasTopologyRules = false, true
			target.repelledBy = append(target.repelledBy, r.pods...)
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
			target.plain, target.hasTopologyRules = false, true
			connect(each, target)
			connect(target, each)
		}
		for _, target := range index.matchTerms(each.affinity, c.namespaceLabels) {
			// Only the class of a pending pod has rules.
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

// sign describes each template by the labels, daemons, attach limits and devices that a plugin can read.
func (c *constraints) sign(repellers []*repellers) {
	keys := c.storage.topologyKeys()
	c.eachSpec(repellers, func(spec *corev1.PodSpec) {
		for _, term := range requiredTerms(spec) {
			keys.Insert(term.TopologyKey)
		}
		for _, constraint := range spec.TopologySpreadConstraints {
			keys.Insert(constraint.TopologyKey)
		}
	})
	keys.Delete(corev1.LabelHostname)

	c.signatures = map[*Node]string{}
	for _, template := range c.cluster.objects.Templates {
		parts := []string{restrict(template.Object.Labels, keys), c.cluster.devices.signature(template)}
		for _, daemon := range c.daemonsOf[template] {
			if !daemon.plain || len(daemon.affects) > 0 {
				parts = append(parts, fmt.Sprint("daemon ", daemon.id))
			}
		}
		if template.CSINode != nil {
			for _, driver := range template.CSINode.Spec.Drivers {
				parts = append(parts, fmt.Sprint("driver ", driver.Name, driver.Allocatable.String()))
			}
		}
		slices.Sort(parts)
		c.signatures[template] = strings.Join(parts, ";")
	}
}

// boundPods indexes the pods on all nodes.
func (c *constraints) boundPods() *labelIndex[boundPod] {
	if c.bound == nil {
		c.bound = newLabelIndex[boundPod]()
		for _, node := range c.cluster.objects.Nodes {
			for i, pod := range node.Pods.All() {
				c.bound.add(boundPod{pod, node}, node.Pods.labels[i])
			}
		}
	}
	return c.bound
}
