package virtual

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/workload"
)

// daemonSet has a pod on each node that takes one.
type daemonSet struct {
	set *podSet
	// object has no UID, so that the guard and the loop count its pod on a new node before any node shows it.
	object *appsv1.DaemonSet
}

func (c *Cluster) applyDaemonSet(w *owner, load *workload.Workload) {
	s := &podSet{owner: w, name: w.key.name, template: c.templateOf(w.namespace, &load.PodSets[0].Template)}
	s.suspended, w.sets = true, []*podSet{s}
	pod := c.classOf(s.template, nil).pod
	object := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: s.name, Generation: int64(w.serial)},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}},
	}
	c.daemonSets = append(c.daemonSets, &daemonSet{s, object})
	audited := *object
	audited.UID = w.uid
	c.auditor.Observe(&audited, false)
	for _, n := range c.allNodes() {
		c.freed.add(n)
	}
	c.touchAll()
}

func (c *Cluster) deleteDaemonSet(w *owner) {
	c.daemonSets = slices.DeleteFunc(c.daemonSets, func(d *daemonSet) bool { return d.set.owner == w })
	c.auditor.Observe(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{UID: w.uid}}, true)
	c.touchAll()
}

func (c *Cluster) startDaemons(n *node) {
	for _, d := range c.daemonSets {
		k, isOfSet := c.classOf(d.set.template, nil), func(p *pod) bool { return p.set == d.set }
		if !slices.ContainsFunc(n.pods, isOfSet) && k.choice.Admits(n.Object) && k.choice.HasRoom(&n.Node) &&
			c.mayCreate(k) {
			c.bind(c.newPod(d.set, k), n)
		}
	}
}

func (c *Cluster) daemonSetObjects() (all []*appsv1.DaemonSet) {
	for _, d := range c.daemonSets {
		all = append(all, d.object)
	}
	return all
}
