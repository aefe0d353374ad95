package auditor

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Observe records that an object was created, changed or, if gone is set, deleted. An engine that has no API server
// calls it in place of the watches. Objects of custom kinds must be unstructured, and other kinds are ignored.
func (a *Auditor) Observe(object metav1.Object, gone bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	switch o := object.(type) {
	case *corev1.Pod:
		a.onPod(change[*corev1.Pod]{o, gone, now})
	case *corev1.Node:
		a.onNode(change[*corev1.Node]{o, gone, now})
	case *corev1.Namespace:
		a.onNamespace(change[*corev1.Namespace]{o, gone, now})
	case *corev1.ResourceQuota:
		a.onQuota(change[*corev1.ResourceQuota]{o, gone, now})
	case *appsv1.DaemonSet:
		a.onDaemonSet(change[*appsv1.DaemonSet]{o, gone, now})
	case *unstructured.Unstructured:
		a.onCustom(change[*unstructured.Unstructured]{o, gone, now})
	}
}

// maxShapes bounds the table of shapes. Forgetting it costs only some sharing.
const maxShapes = 10_000

// ObserveReplica is a quicker Observe for a pod that every limit charges as it would the given template, which must
// never change.
func (a *Auditor) ObserveReplica(object, template *corev1.Pod, gone bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	shape := a.shapes[template]
	if shape == nil {
		if a.shapes == nil || len(a.shapes) >= maxShapes {
			a.shapes = map[*corev1.Pod]*podShape{}
		}
		shape = shapeOf(template)
		a.shapes[template] = shape
	}
	a.onPodOfShape(change[*corev1.Pod]{object, gone, a.now()}, shape)
}

// onCustom passes an object of a custom kind to the handler of that kind.
func (a *Auditor) onCustom(c change[*unstructured.Unstructured]) {
	resource, _ := meta.UnsafeGuessKindToResource(c.object.GroupVersionKind())
	isAmong := func(kinds ...platforms.Kind) bool {
		return slices.ContainsFunc(kinds, func(kind platforms.Kind) bool {
			return kind.Resource().GroupResource() == resource.GroupResource()
		})
	}
	switch {
	case isAmong(capsuleKinds...):
		a.onCapsule(c)
	case isAmong(kueueKinds()...):
		a.onKueue(c)
	case isAmong(volcanoQueues):
		a.onVolcanoQueue(c)
	case isAmong(kaiQueues):
		a.onKAIQueue(c)
	case isAmong(volcanoPodGroups, kaiPodGroups):
		a.onPodGroup(c)
	case slices.Contains(clusterQuotas, resource):
		a.onClusterQuota(c)
	}
}

// Granted records a grant that is made now, and runs the checks that are due. An engine that has no ledger calls it.
func (a *Auditor) Granted(group string, nodes []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	a.onGrant(&grant{Group: group, Names: nodes, Time: now, AsOf: now}, now)
	a.judge(a.now())
}

// Removed records that a node has been removed from its group. An engine that has no ledger calls it.
func (a *Auditor) Removed(node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancel(node, a.now())
}
