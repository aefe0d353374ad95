package quotaguard

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	// starting says what a pod that has had its node since then is waiting for.
	starting string
	since    time.Time
}

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// PodReader turns API pods into Pods, sharing what they have in common. The zero
// value is ready, and safe for concurrent use.
type PodReader struct {
	mu     sync.Mutex
	shapes map[string]*shape
}

// maxShapes bounds the table. Forgetting it costs only some sharing.
const maxShapes = 20_000

// Read returns no Pod for one that has finished.
func (r *PodReader) Read(pod *corev1.Pod) (_ *Pod, live bool) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil, false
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
	} else if pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil {
		p.starting, p.since = whyStarting(pod)
	}
	return p, true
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

// expendableBelow is cluster-autoscaler's default priority cut-off.
const expendableBelow = -10

const untried = "it is not marked unschedulable"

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
		return untried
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

func whyStarting(pod *corev1.Pod) (why string, since time.Time) {
	why, since = "it has a node, and has not started", pod.CreationTimestamp.Time
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			since = condition.LastTransitionTime.Time
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			return strings.TrimSpace(fmt.Sprintf("it has a node, and container %s waits: %s %s", status.Name, waiting.Reason, waiting.Message)), since
		}
	}
	return why, since
}
