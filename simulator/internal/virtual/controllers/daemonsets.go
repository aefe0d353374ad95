package controllers

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// daemonSet has a pod on each node that admits one and has room for it.
type daemonSet struct {
	set    *podSet
	object *appsv1.DaemonSet
}

func (m *Manager) applyDaemonSet(w *owner, spec *workload.Workload) {
	// The set counts as suspended, since its pods are created by node and not by number.
	s := &podSet{
		manager:     m,
		owner:       w,
		name:        w.key.Name,
		template:    m.templateOf(w.namespace, &spec.PodSets[0].Template),
		isSuspended: true,
	}
	w.sets = []*podSet{s}
	pod := m.state.ClassOf(s.template, nil).Pod
	object := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: s.name, Generation: int64(w.serial)},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}},
	}
	m.daemonSets = append(m.daemonSets, &daemonSet{s, object})
	m.state.ChangeDaemonSet(state.DaemonSetChange{Object: object, UID: w.uid})
	for _, n := range m.state.RegisteredNodes() {
		m.checkDaemonsLater(n)
	}
}

func (m *Manager) deleteDaemonSet(w *owner) {
	i := slices.IndexFunc(m.daemonSets, func(d *daemonSet) bool { return d.set.owner == w })
	m.state.ChangeDaemonSet(state.DaemonSetChange{Object: m.daemonSets[i].object, UID: w.uid, Deleted: true})
	m.daemonSets = slices.Delete(m.daemonSets, i, i+1)
}

// checkDaemonsLater notes a node that is new, or has other taints or more room.
func (m *Manager) checkDaemonsLater(n *state.Node) {
	if len(m.daemonSets) > 0 {
		m.nodesToCheck.Add(n)
	}
}

// createDaemonPods starts the DaemonSets' missing pods on the nodes that have changed.
func (m *Manager) createDaemonPods() {
	for _, n := range m.nodesToCheck.Take() {
		if n.IsDeleted {
			continue
		}
		for _, d := range m.daemonSets {
			class := m.state.ClassOf(d.set.template, nil)
			hasPod := slices.ContainsFunc(n.BoundPods, func(p *state.Pod) bool { return m.pods[p].set == d.set })
			fits := class.Matcher.Admits(n.Object) && class.Matcher.HasRoom(&n.Node)
			if !hasPod && fits && m.config.Quotas.Check(class) == nil {
				m.state.AddDaemonPod(m.newPod(d.set, class), d.set.name, n)
			}
		}
	}
}
