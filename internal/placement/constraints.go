package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// constraints holds what is needed to filter the pods that are not plain: the scheduler's plugins, and which pods'
// rules select which other pods.
type constraints struct {
	cluster *Cluster
	plugins *plugins
	storage *storage

	classes []*class
	// daemonsOf holds the class of each daemon pod of each template.
	daemonsOf map[*Node][]*class
	// signatures holds a string for each template, which is equal for templates that no plugin can tell apart.
	signatures map[*Node]string

	namespaceLabels map[string]labels.Set
	// bound caches the result of boundPods.
	bound *labelIndex[boundPod]
	// domains caches one of the cluster's nodes for each topology domain of a spread rule.
	domains map[domainsKey][]*Node
}

// boundPod is a pod on a node.
type boundPod struct {
	pod  *Pod
	node *Node
}

// newConstraints classifies the pending pods, marks those that are not plain, and sets up the plugins for them. It
// returns nil if all of them are plain.
func newConstraints(cluster *Cluster) *constraints {
	if len(cluster.Pending) == 0 {
		return nil
	}
	groups := findAntiAffinityGroups(cluster.objects.Nodes)
	daemonsHaveAntiAffinity := len(findAntiAffinityGroups(cluster.objects.Templates)) > 0
	isConstrained := func(pod *PendingPod) bool { return cluster.hasOwnConstraints(pod.Pod) }
	if len(groups) == 0 && !daemonsHaveAntiAffinity && !slices.ContainsFunc(cluster.Pending, isConstrained) {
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
	c.classify(groups)
	c.linkClasses(groups)
	allPlain := true
	for _, pod := range cluster.Pending {
		pod.constrained = !pod.class.plain
		allPlain = allPlain && pod.class.plain
	}
	// A plain pod keeps its class only if placing it affects a pod that is not plain.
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
	c.computeSignatures(groups)
	return c
}

// antiAffinityGroup is a set of bound pods with the same namespace and Spec, and so the same required anti-affinity.
type antiAffinityGroup struct {
	terms []fwk.AffinityTerm
	pods  []boundPod
}

// findAntiAffinityGroups groups the nodes' pods that have required anti-affinity, so that each term is matched only
// once.
func findAntiAffinityGroups(nodes []*Node) []*antiAffinityGroup {
	type key struct {
		namespace string
		spec      *Spec
	}
	var all []*antiAffinityGroup
	known := map[key]*antiAffinityGroup{}
	for _, node := range nodes {
		for _, pod := range node.Pods.orEmpty().withAntiAffinity {
			group := known[key{pod.Namespace, pod.Spec}]
			if group == nil {
				group = &antiAffinityGroup{terms: termsOf(pod, fwk.GetPodAntiAffinityTerms)}
				known[key{pod.Namespace, pod.Spec}] = group
				all = append(all, group)
			}
			group.pods = append(group.pods, boundPod{pod, node})
		}
	}
	return all
}

// termsOf parses the affinity or anti-affinity terms that pick takes from a pod. It returns nil if one is invalid.
func termsOf(pod *Pod, pick func(*corev1.Affinity) []corev1.PodAffinityTerm) []fwk.AffinityTerm {
	picked := pick(pod.Spec.Pod.Spec.Affinity)
	if len(picked) == 0 {
		return nil
	}
	terms, _ := fwk.GetAffinityTerms(pod.object(), picked) // the plugin reports a term that does not parse
	return terms
}

// eachSpec calls visit once with each distinct spec whose rules can affect a pending pod, in no fixed order.
func (c *constraints) eachSpec(groups []*antiAffinityGroup, visit func(*corev1.PodSpec)) {
	specs := sets.New[*Spec]()
	for _, pod := range c.cluster.Pending {
		specs.Insert(pod.Spec)
	}
	for _, template := range c.cluster.objects.Templates {
		for _, pod := range template.Pods.All() {
			specs.Insert(pod.Spec)
		}
	}
	for _, group := range groups {
		specs.Insert(group.pods[0].pod.Spec)
	}
	for spec := range specs {
		visit(&spec.Pod.Spec)
	}
}

// requiredTerms lists a pod's required pod affinity and anti-affinity terms.
func requiredTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	return slices.Concat(fwk.GetPodAffinityTerms(spec.Affinity), fwk.GetPodAntiAffinityTerms(spec.Affinity))
}

// computeSignatures describes each template by the labels, daemons, attach limits and devices that a plugin can read.
// It leaves out the hostname, because each new node has its own.
func (c *constraints) computeSignatures(groups []*antiAffinityGroup) {
	keys := c.storage.topologyKeys()
	c.eachSpec(groups, func(spec *corev1.PodSpec) {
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
		parts := []string{labelsKey(template.Object.Labels, keys), c.cluster.devices.signature(template)}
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

// boundPods returns an index of the pods on all of the cluster's nodes, which it builds on first use.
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
