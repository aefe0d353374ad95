package quotaguard

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Pod is what the rules keep of a live pod. A PodReader makes it.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	// Proposed marks a pod that a manifest asks for and admission has yet to see.
	Proposed bool

	node    string
	created time.Time
	shape   *shape
	daemon  bool
	// ignored says why cluster-autoscaler would not act on an unbound pod.
	ignored string
	claims  []string
}

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// shape is what pods that differ only in name have in common. A cluster has few
// shapes and many pods, so all costly work is done by shape.
type shape struct {
	pod      *corev1.Pod
	requests amounts
}

// PodReader turns API pods into Pods, sharing what they have in common. The zero
// value is ready, and safe for concurrent use.
type PodReader struct {
	mu     sync.Mutex
	shapes map[string]*shape
}

// maxShapes bounds the table. Forgetting it costs only some sharing.
const maxShapes = 20_000

// Read returns nil for a pod that has finished.
func (r *PodReader) Read(pod *corev1.Pod) *Pod {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	p := &Pod{
		Namespace: pod.Namespace,
		Name:      pod.Name,
		UID:       pod.UID,
		node:      pod.Spec.NodeName,
		created:   pod.CreationTimestamp.Time,
		daemon:    owner != nil && owner.Kind == "DaemonSet",
		shape:     r.shapeOf(pod),
	}
	if p.node == "" {
		p.ignored, p.claims = whyIgnored(pod, p.daemon), claimsOf(pod)
	}
	return p
}

func (r *PodReader) shapeOf(pod *corev1.Pod) *shape {
	essence := essenceOf(pod)
	key, _ := essence.Marshal() // generated code, which sorts maps and has no way to fail
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.shapes[string(key)]; known != nil {
		return known
	}
	if r.shapes == nil || len(r.shapes) >= maxShapes {
		r.shapes = map[string]*shape{}
	}
	s := newShape(essence.DeepCopy())
	r.shapes[string(key)] = s
	return s
}

func newShape(pod *corev1.Pod) *shape {
	return &shape{
		pod:      pod,
		requests: amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})),
	}
}

// essenceOf keeps the fields that quota admission and placement read.
func essenceOf(pod *corev1.Pod) *corev1.Pod {
	spec := &pod.Spec
	essence := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:            containerEssence(spec.Containers),
		InitContainers:        containerEssence(spec.InitContainers),
		Resources:             spec.Resources,
		Overhead:              spec.Overhead,
		Priority:              spec.Priority,
		PriorityClassName:     spec.PriorityClassName,
		ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
	}}
	if spec.NodeName == "" {
		essence.Spec.NodeSelector = spec.NodeSelector
		essence.Spec.Affinity = spec.Affinity
		essence.Spec.Tolerations = spec.Tolerations
		essence.Spec.TopologySpreadConstraints = spec.TopologySpreadConstraints
		return essence
	}
	// Node affinity is left out, or each DaemonSet pod would be a shape of its own.
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		essence.Spec.Affinity = &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	}
	// A pod that is being resized holds the larger of its old and new size.
	essence.Status.ContainerStatuses = statusEssence(pod.Status.ContainerStatuses)
	essence.Status.InitContainerStatuses = statusEssence(pod.Status.InitContainerStatuses)
	if resourcehelper.IsPodResizeInfeasible(pod) {
		essence.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	return essence
}

func containerEssence(containers []corev1.Container) []corev1.Container {
	essence := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		essence[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				essence[i].Ports = []corev1.ContainerPort{port}
			}
		}
	}
	return essence
}

func statusEssence(statuses []corev1.ContainerStatus) (essence []corev1.ContainerStatus) {
	for i := range statuses {
		if s := &statuses[i]; s.Resources != nil {
			essence = append(essence, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
		}
	}
	return essence
}

// expendableBelow is cluster-autoscaler's default priority cut-off.
const expendableBelow = -10

func whyIgnored(pod *corev1.Pod, daemon bool) string {
	unschedulable := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
	})
	switch {
	case pod.DeletionTimestamp != nil:
		return "it is being deleted"
	case len(pod.Spec.SchedulingGates) > 0:
		return "it has a scheduling gate"
	case pod.Status.NominatedNodeName != "":
		return "it is nominated for a node"
	case daemon:
		return "it belongs to a DaemonSet"
	case pod.Spec.Priority != nil && *pod.Spec.Priority < expendableBelow:
		return "its priority is below -10"
	case !unschedulable:
		return "the scheduler has not marked it unschedulable"
	}
	return ""
}

func claimsOf(pod *corev1.Pod) (claims []string) {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}
