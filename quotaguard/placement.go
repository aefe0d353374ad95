package quotaguard

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// A node is fresh while it starts, for up to startLimit, and then for settleTime.
const (
	startLimit = 15 * time.Minute
	settleTime = 30 * time.Second
)

// placement knows where pods could go. It works on vectors over the resources
// that pending pods ask for, since maps are too slow for 10,000 pods in 200 groups.
type placement struct {
	resources []corev1.ResourceName
	kinds     map[*shape]*kind
	sites     []*site
	// fresh holds every group's fresh nodes.
	fresh []*host
	// faces counts the templates and nodes whose labels and taints may be checked.
	faces int
}

type vector []int64

func (v vector) holds(need vector) bool {
	for i, amount := range need {
		if amount > 0 && amount > v[i] {
			return false
		}
	}
	return true
}

func (v vector) take(need vector) {
	for i, amount := range need {
		v[i] = max(v[i]-amount, -plenty)
	}
}

// kind is a shape within one placement.
type kind struct {
	*shape
	id       int
	need     vector
	affinity nodeaffinity.RequiredNodeAffinity
	// admitted remembers, by face, 1 for yes and -1 for no.
	admitted []int8
}

// site is a group within one placement.
type site struct {
	*group
	// empty is a new node with its DaemonSets.
	empty *host
	// fresh and settled hold its nodes that offer room, and stuck those that fail to start.
	fresh, settled, stuck []*host
}

// host is the room on one node.
type host struct {
	site *site
	// node has the labels and taints, and face is their number.
	node *corev1.Node
	face int
	free vector
	// occupied is set if it has pods beside its DaemonSets'.
	occupied bool
	// failure says why a stuck node does not start.
	failure string
}

func newPlacement(c *cluster, pending []*candidate) *placement {
	p := &placement{resources: []corev1.ResourceName{corev1.ResourcePods}, kinds: map[*shape]*kind{}, faces: len(c.groups)}
	for _, pod := range pending {
		for name := range pod.shape.requests {
			if !slices.Contains(p.resources, name) {
				p.resources = append(p.resources, name)
			}
		}
	}
	var daemons []*kind
	for _, daemonSet := range c.DaemonSets {
		if daemonSet.DeletionTimestamp == nil {
			pod := essenceOf(&corev1.Pod{Spec: daemonSet.Spec.Template.Spec}).DeepCopy()
			coredefaults.SetDefaults_Pod(pod)
			daemons = append(daemons, p.kindOf(newShape(pod)))
		}
	}
	for _, g := range c.groups {
		s := &site{group: g}
		s.empty = &host{site: s, node: g.template, face: g.index, free: p.vectorOf(g.template.Status.Allocatable)}
		for _, daemon := range daemons {
			if daemon.admittedBy(s.empty) {
				s.empty.free.take(daemon.need)
			}
		}
		for i := 0; len(pending) > 0 && i < len(g.Instances); i++ {
			p.addHost(c, s, &g.Instances[i])
		}
		p.sites, p.fresh = append(p.sites, s), append(p.fresh, s.fresh...)
	}
	return p
}

func (p *placement) vectorOf(list corev1.ResourceList) vector {
	v := make(vector, len(p.resources))
	for i, name := range p.resources {
		v[i] = roundUp(name, list[name])
	}
	return v
}

func (p *placement) kindOf(s *shape) *kind {
	k := p.kinds[s]
	if k == nil {
		k = &kind{shape: s, id: len(p.kinds), need: vector{1}, affinity: nodeaffinity.GetRequiredNodeAffinity(s.pod)}
		for _, name := range p.resources[1:] {
			k.need = append(k.need, s.requests[name])
		}
		p.kinds[s] = k
	}
	return k
}

// addHost files a node under its site, if it offers room or is stuck.
func (p *placement) addHost(c *cluster, s *site, instance *nodegroup.Instance) {
	n := instance.Node
	if instance.State == nodegroup.Deleting || (n != nil && n.Spec.Unschedulable) {
		return
	}
	h, list, isStarting := &host{site: s}, &s.fresh, n == nil || !isUp(n)
	if isStarting {
		h.node, h.face, h.free = s.empty.node, s.empty.face, slices.Clone(s.empty.free)
		if h.failure = whyStuck(instance, c.Now); h.failure != "" {
			list = &s.stuck
		}
	} else {
		h.node, h.face, h.free = n, p.faces, p.vectorOf(n.Status.Allocatable)
		p.faces++
		if c.Now.Sub(readiness(n).LastTransitionTime.Time) >= settleTime {
			list = &s.settled
		}
	}
	for _, pod := range c.nodes[instance.NodeName].pods {
		// A DaemonSet that repels its own pods, as network agents do, would void every node.
		if pod.shape.repels && !pod.daemon {
			h.free[0] = 0
		}
		if h.occupied = h.occupied || !pod.daemon; !pod.daemon || !isStarting {
			h.free.take(p.kindOf(pod.shape).need)
		}
	}
	*list = append(*list, h)
}

func whyStuck(instance *nodegroup.Instance, now time.Time) string {
	switch {
	case instance.Failure != nil:
		return instance.Failure.Message
	case instance.Node != nil && readiness(instance.Node).Reason == "NodeStatusUnknown":
		return "its kubelet has stopped reporting"
	case now.Sub(instance.Ordered) >= startLimit:
		return "it is not Ready after 15 minutes"
	}
	return ""
}

// fits reports whether the pod could run on a new node of a group.
func (k *kind) fits(s *site) bool { return s.empty.free.holds(k.need) && k.admittedBy(s.empty) }

func (k *kind) admittedBy(h *host) bool {
	if grow := h.face + 1 - len(k.admitted); grow > 0 {
		k.admitted = append(k.admitted, make([]int8, grow)...)
	}
	if k.admitted[h.face] == 0 {
		k.admitted[h.face] = -1
		if _, untolerated := k.untolerated(h.node); !untolerated && k.selects(h.node) {
			k.admitted[h.face] = 1
		}
	}
	return k.admitted[h.face] > 0
}

func (k *kind) untolerated(node *corev1.Node) (corev1.Taint, bool) {
	return schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, k.pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
}

func (k *kind) selects(node *corev1.Node) bool {
	matches, err := k.affinity.Match(node)
	return matches && err == nil
}
