package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Pod and DaemonSet make pods too, but are not in the table: a Pod has no controller, and the number of a
// DaemonSet's pods depends on the nodes. KindOf does not return them.
var (
	Pod = &Kind{
		Kind: platforms.Kind{Name: "Pod", Versions: []string{"v1"}}, HasReplicas: true, AdmittedPerPod: true,
	}
	DaemonSet = &Kind{Kind: platforms.Kind{Group: "apps", Name: "DaemonSet", Versions: []string{"v1"}}}
)

// FromPod returns the workload that is one pod.
func FromPod(pod *corev1.Pod) *Workload {
	meta := metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}
	set := PodSet{Name: pod.Name, Count: 1, Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod.Spec}}
	return &Workload{Kind: Pod, ObjectMeta: pod.ObjectMeta, PodSets: []PodSet{set}}
}

// FromDaemonSet returns a workload with the one pod that a DaemonSet has on each node.
func FromDaemonSet(daemonSet *appsv1.DaemonSet) *Workload {
	set := PodSet{Name: daemonSet.Name, Count: 1, Template: daemonSet.Spec.Template}
	return &Workload{Kind: DaemonSet, ObjectMeta: daemonSet.ObjectMeta, PodSets: []PodSet{set}}
}
