package placement

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
)

// Pod is the part of an API pod that placement needs. A Reader creates it, and this package never changes it.
type Pod struct {
	Namespace string
	Spec      *Spec
	// DaemonSet is the name of the DaemonSet that owns it, if one does.
	DaemonSet string
	// Mirror is set for a static pod.
	Mirror      bool
	Terminating bool
	// Claims refers to the pod's resource claims.
	Claims []dra.Ref

	// labels is interned, so pods with equal labels usually have the same pointer.
	labels *labels.Set
	// volumes holds only the volumes that a filter plugin reads.
	volumes []corev1.Volume
}

// IsDaemon reports whether the pod is a DaemonSet pod or a static pod, and so belongs to its node.
func (p *Pod) IsDaemon() bool { return p.DaemonSet != "" || p.Mirror }

// HasConstraints reports whether the pod's own spec keeps it from being plain.
func (p *Pod) HasConstraints() bool { return p.Spec.constrained || len(p.volumes)+len(p.Claims) > 0 }

// HasAntiAffinity reports whether the pod has required anti-affinity, which can keep other pods out of its domain.
func (p *Pod) HasAntiAffinity() bool { return p.Spec.hasAntiAffinity }

// CompetesWith reports whether other may have taken something on a node that p, which is not plain, also needs. That is
// so if both have volumes, if both have resource claims, or if other looks like a replica: it has constraints, and the
// same namespace and requests. A daemon never competes.
func (p *Pod) CompetesWith(other *Pod) bool {
	switch {
	case other.IsDaemon():
		return false
	case len(p.volumes) > 0 && len(other.volumes) > 0, len(p.Claims) > 0 && len(other.Claims) > 0:
		return true
	}
	return p.Namespace == other.Namespace && other.HasConstraints() && maps.Equal(p.Spec.Requests, other.Spec.Requests)
}

// object rebuilds an API pod for the topology plugins. It has no name and no volumes.
func (p *Pod) object() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Labels: *p.labels},
		Spec:       p.Spec.Pod.Spec,
	}
	if p.Terminating {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}

// Spec is what pods have in common if they differ only in their metadata and
// volumes. A cluster has few specs and many pods, so costly work is done by spec.
type Spec struct {
	// Pod has only the fields that placement and quota admission read.
	Pod *corev1.Pod
	// Requests is what the pod takes of a node.
	Requests resources.Amounts

	// packedRequests repeats Requests.
	packedRequests resources.Packed
	// scoringRequests holds the requests that kube-scheduler's scoring uses, with defaults in place of missing ones.
	scoringRequests cpuMemory

	// constrained is set if the spec has host ports, required pod affinity or anti-affinity, a spread constraint or
	// another scheduler.
	constrained     bool
	hasAntiAffinity bool
	hostPorts       []corev1.ContainerPort
	// nodeRulesKey is equal for specs with the same selector, node affinity and tolerations.
	nodeRulesKey string
}

// newSpec computes the Spec of a trimmed pod, and keeps a reference to that pod.
func newSpec(pod *corev1.Pod) *Spec {
	// A pod that is being resized holds the larger of its old and new size.
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
	s := &Spec{
		Pod:             pod,
		Requests:        resources.From(requests),
		scoringRequests: scoringRequestsOf(pod),
		hostPorts:       schedulerutil.GetHostPorts(pod),
		hasAntiAffinity: len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0,
	}
	delete(s.Requests, corev1.ResourcePods)
	s.packedRequests = s.Requests.Pack()
	s.constrained = len(s.hostPorts) > 0 || s.hasAntiAffinity ||
		len(fwk.GetPodAffinityTerms(pod.Spec.Affinity)) > 0 ||
		len(pod.Spec.TopologySpreadConstraints) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName

	rules := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil {
		rules.Affinity = &corev1.Affinity{NodeAffinity: pod.Spec.Affinity.NodeAffinity}
	}
	s.nodeRulesKey = marshalKey(&rules)
	return s
}

func (s *Spec) addHostPortsTo(used fwk.HostPortInfo) {
	for _, port := range s.hostPorts {
		used.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
}
