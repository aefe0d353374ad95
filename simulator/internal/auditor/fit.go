package auditor

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// temporaryTaints holds the prefixes of the taints that cluster-autoscaler treats as temporary without any flag.
var temporaryTaints = []string{
	"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
	"status-taint.cluster-autoscaler.kubernetes.io/", "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/",
}

// startedNode returns a group's template Node without its temporary taints.
func (a *Auditor) startedNode(group *nodegroup.Spec) *corev1.Node {
	node := group.Template(group.Name)
	prefixes := slices.Concat(temporaryTaints, a.config.TemporaryTaints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
	})
	return node
}

// nodeAccepts reports whether a pod tolerates a node's taints, and its node selector and required node affinity match.
func nodeAccepts(node *corev1.Node, pod *corev1.Pod) bool {
	forbids := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(
		klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, forbids, true)
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return !untolerated && matches && err == nil
}

// podOf returns the pod that a template would create, with the API server's defaults.
func podOf(template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy()}
	coredefaults.SetDefaults_Pod(pod)
	return pod
}

// minPodsPerNode returns how many of the waiting pods surely fit on a new node of a group, after its DaemonSets. It is
// at most 1 if a scheduling constraint or the group's devices may keep pods apart.
func (e *evidence) minPodsPerNode(group *nodegroup.Spec, waiting []*pod) int {
	node := e.templateOf(group).Node
	free := e.maxOffered(group)
	for key := range e.daemonSets {
		load := amounts{}
		for _, spec := range e.daemonSets.during(key, e.podTime) {
			if spec != nil && nodeAccepts(node, &corev1.Pod{Spec: *spec}) {
				load.raiseTo(requestsOf(&corev1.Pod{Spec: *spec}))
				load.raiseTo(e.largestDaemons[key])
			}
		}
		for name, amount := range load {
			free[name] = plus(free[name], -amount)
		}
	}
	least := int64(math.MaxInt32)
	if e.anyConstrained(waiting) || group.Devices.Count > 0 {
		least = 1
	}
	for _, p := range waiting {
		for name, amount := range p.requests {
			least = min(least, max(free[name], 0)/amount)
		}
	}
	return int(least)
}

// anyConstrained reports whether any of the pods has a scheduling constraint that may keep it
// from sharing a node or a zone.
func (e *evidence) anyConstrained(waiting []*pod) bool {
	if slices.ContainsFunc(waiting, (*pod).isConstrained) {
		return true
	}
	antiAffinity := map[string]labels.Selector{}
	for p := range e.withAntiAffinity {
		if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
			for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
				if selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil {
					antiAffinity[term.LabelSelector.String()] = selector
				}
			}
		}
	}
	for _, selector := range antiAffinity {
		if slices.ContainsFunc(waiting, func(p *pod) bool { return selector.Matches(labels.Set(p.Labels)) }) {
			return true
		}
	}
	return false
}

// isConstrained reports whether more than its requests may keep a pod off a node: another scheduler, pod affinity,
// topology spread, resource claims, host ports or volumes that attach.
func (p *pod) isConstrained() bool {
	spec := &p.Spec
	hasHostPort := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	}
	mayAttach := func(v corev1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil &&
			v.EmptyDir == nil && v.HostPath == nil
	}
	otherScheduler := spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName
	return otherScheduler || len(p.requiredTerms())+len(spec.TopologySpreadConstraints)+len(spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(spec.InitContainers, hasHostPort) || slices.ContainsFunc(spec.Containers, hasHostPort) ||
		slices.ContainsFunc(spec.Volumes, mayAttach)
}
