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

// Observe is how an engine with no API server tells an Auditor of an object, which is new, has changed or has gone.
// Limits of a custom kind are unstructured.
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

// Granted tells it of a grant that is made now, in place of the ledger.
func (a *Auditor) Granted(group string, nodes []string, outOfStock bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	a.onGrant(&grant{Group: group, Names: nodes, Time: now, AsOf: now, OutOfStock: outOfStock}, now)
	a.judge(a.now())
}

// Removed tells it of a removal, in place of the ledger.
func (a *Auditor) Removed(node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancel(node, a.now())
}
