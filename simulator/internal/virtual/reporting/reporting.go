// Package reporting tells the recorder and the auditor of the virtual cluster's changes. In a live run, their
// watches on the API server do that.
package reporting

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// Auditor is what a Reporter needs of the auditor.
type Auditor interface {
	// Observe takes an object as it is now, or as it last was if it is gone.
	Observe(object metav1.Object, gone bool)
	// ObserveReplica is Observe for a pod that is like a template.
	ObserveReplica(pod, template *corev1.Pod, gone bool)
	Granted(group string, nodes []string)
	Removed(node string)
}

// Reporter passes a state's changes on.
type Reporter struct {
	feed    *Feed
	auditor Auditor
	// audited holds the namespaces and the ResourceQuotas that the auditor knows, by the name of the namespace.
	audited map[string]map[klog.ObjectRef]metav1.Object
	state   *state.State
	// pods holds the receivers' own copy of each pod, since the state changes its pods in place. Only the functions
	// that the feed calls may use it.
	pods map[*state.Pod]*corev1.Pod
}

// New returns a Reporter that follows the state's changes, and passes them on through a feed.
func New(s *state.State, feed *Feed, auditor Auditor) *Reporter {
	r := &Reporter{state: s, feed: feed, auditor: auditor, pods: map[*state.Pod]*corev1.Pod{}}
	s.Events.PodMarkedPending.Subscribe(func(p *state.Pod) { r.reportPod(p, false) })
	s.Events.PodBound.Subscribe(func(p *state.Pod) { r.reportPod(p, false) })
	s.Events.PodDeleted.Subscribe(r.reportDeletion)
	s.Events.NodesOrdered.Subscribe(r.reportGrant)
	// Neither receiver reads a taint that can change here.
	s.Events.NodeRegistered.Subscribe(func(n *state.Node) { r.reportNode(n.Registered, false) })
	s.Events.NodeDeleted.Subscribe(r.reportRemoval)
	s.Events.DaemonSetChanged.Subscribe(r.reportDaemonSet)
	s.Events.PolicyChanged.Subscribe(r.reportPolicy)
	return r
}

func (r *Reporter) observe(object metav1.Object, gone bool) {
	r.feed.Call(func() { r.auditor.Observe(object, gone) })
}

func (r *Reporter) reportPod(p *state.Pod, gone bool) {
	// These are all that the state changes about a pod.
	class, node, phase, conditions := p.Class, p.Spec.NodeName, p.Status.Phase, p.Status.Conditions
	r.feed.Call(func() {
		object := r.pods[p]
		if object == nil {
			object = new(*class.Pod)
			object.ObjectMeta = p.ObjectMeta
			r.pods[p] = object
		}
		if gone {
			delete(r.pods, p)
		}
		object.Spec.NodeName, object.Spec.Tolerations = node, class.Pod.Spec.Tolerations
		object.Status.Phase, object.Status.Conditions = phase, conditions
		r.feed.record(r.feed.now, recorder.PodChanged{Pod: object, Gone: gone, Requests: class.Placement.Spec.Requests})
		r.auditor.ObserveReplica(object, class.Pod, gone)
	})
}

// evictionCauses holds the causes that a live run reads from a pod's DisruptionTarget condition. The recorder sees by
// itself that a pod has lost its node.
var evictionCauses = map[state.Cause]string{
	state.Preempted: recorder.PreemptedByScheduler, state.Drained: recorder.Drained,
}

func (r *Reporter) reportDeletion(p state.PodDeletion) {
	if cause := evictionCauses[p.Cause]; cause != "" {
		r.feed.Record(recorder.PodEvicted{UID: p.UID, Cause: cause})
	}
	r.reportPod(p.Pod, true)
}

func (r *Reporter) reportNode(object *corev1.Node, gone bool) {
	r.feed.Record(recorder.NodeChanged{Node: object, Gone: gone})
	r.observe(object, gone)
}

func (r *Reporter) reportGrant(order state.NodeOrder) {
	outOfStock := order.Failure != nil
	r.feed.Record(recorder.Granted{Group: order.Group.Name, Nodes: order.Names, OutOfStock: outOfStock})
	r.feed.Call(func() { r.auditor.Granted(order.Group.Name, order.Names) })
}

func (r *Reporter) reportRemoval(n *state.Node) {
	r.feed.Record(recorder.Removed{Node: n.Name})
	r.feed.Call(func() { r.auditor.Removed(n.Name) })
	if n.Registered != nil {
		r.reportNode(n.Registered, true)
	}
}

func (r *Reporter) reportDaemonSet(change state.DaemonSetChange) {
	object := *change.Object
	object.UID = change.UID
	r.observe(&object, change.Deleted)
}

// reportPolicy shows the auditor the namespaces and ResourceQuotas of a new policy, and tells it of those that have
// gone. It gets the custom kinds through ReportManifest.
func (r *Reporter) reportPolicy(change state.PolicyChange) {
	r.feed.Record(recorder.LimitsChanged{Queues: r.state.Policy.Limits.Queues})
	gone := r.audited
	if change.IsWhole() {
		r.audited = map[string]map[klog.ObjectRef]metav1.Object{}
	} else {
		name := change.Namespace.Name
		gone = map[string]map[klog.ObjectRef]metav1.Object{name: r.audited[name]}
		delete(r.audited, name)
	}
	show := func(namespace string, object metav1.Object) {
		ref := klog.KObj(object)
		if !isUnchanged(gone[namespace][ref], object) {
			r.observe(object, false)
		}
		if r.audited[namespace] == nil {
			r.audited[namespace] = map[klog.ObjectRef]metav1.Object{}
		}
		r.audited[namespace][ref] = object
		delete(gone[namespace], ref)
	}
	for _, ns := range change.Namespaces {
		show(ns.Name, ns)
	}
	for _, q := range change.ResourceQuotas {
		show(q.Namespace, q)
	}
	for _, objects := range gone {
		for _, object := range objects {
			r.observe(object, true)
		}
	}
}

// isUnchanged reports whether the last policy had the same object. Each policy makes its namespaces anew.
func isUnchanged(before, after metav1.Object) bool {
	if _, isNamespace := before.(*corev1.Namespace); isNamespace {
		return maps.Equal(before.GetLabels(), after.GetLabels()) &&
			maps.Equal(before.GetAnnotations(), after.GetAnnotations()) &&
			before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp()) &&
			len(before.GetOwnerReferences())+len(after.GetOwnerReferences()) == 0
	}
	return before == after
}

// ReportManifest shows the auditor an object of a custom kind as it is written, since the auditor reads those kinds
// by itself. It ignores the core API group.
func (r *Reporter) ReportManifest(o *manifest.Object, gone bool) {
	object := &unstructured.Unstructured{}
	if o.Group == "" || json.Unmarshal(o.JSON, &object.Object) != nil {
		return
	}
	object.SetGroupVersionKind(o.GroupVersionKind)
	object.SetNamespace(o.Namespace)
	object.SetName(o.Name)
	r.observe(object, gone)
}
