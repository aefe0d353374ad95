package kubemark

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/nodegroup"
)

// byController is the name of the index of pods by their controller's name.
const byController = "controller"

// controller is what the cache keeps of a ReplicationController.
type controller struct {
	metav1.ObjectMeta
	group    string
	replicas int32
	// hollow is set if its pod runs a hollow kubelet.
	hollow bool
	// fixedNodeName is set if --name gives the Node the controller's name. Otherwise the Node is named after the pod.
	fixedNodeName bool
	shape         shape
	// failure is set if the host cluster refused to create the pod.
	failure *nodegroup.Failure
}

// hostPod is what the cache keeps of a pod of the host cluster.
type hostPod struct {
	metav1.ObjectMeta
	// controller is the name of the pod's ReplicationController.
	controller string
	finished   bool
	// failure is set if the pod is unschedulable, or one of its containers cannot start.
	failure *nodegroup.Failure
	// reportFailureAfter is when failure is no longer assumed to be transient.
	reportFailureAfter time.Time
}

// trimMeta copies the metadata fields that the backend and its informers read.
func trimMeta(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              meta.Name,
		Namespace:         meta.Namespace,
		ResourceVersion:   meta.ResourceVersion,
		Labels:            meta.Labels,
		CreationTimestamp: meta.CreationTimestamp,
		DeletionTimestamp: meta.DeletionTimestamp,
	}
}

// trimController is an informer transform that reduces a ReplicationController to a controller.
func trimController(object any) (any, error) {
	rc, ok := object.(*corev1.ReplicationController)
	if !ok {
		return object, nil
	}
	c := &controller{
		ObjectMeta: trimMeta(&rc.ObjectMeta),
		group:      rc.Labels[nodegroup.GroupLabel],
		replicas:   ptr.Deref(rc.Spec.Replicas, 1),
	}
	if rc.Spec.Template != nil {
		if kubelet := kubeletContainer(&rc.Spec.Template.Spec); kubelet != nil {
			c.hollow = true
			c.fixedNodeName = hasWord(kubelet, "--name="+rc.Name)
			c.shape = shapeOf(kubelet)
		}
	}
	for _, condition := range rc.Status.Conditions {
		if condition.Type == corev1.ReplicationControllerReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.failure = &nodegroup.Failure{Code: "HostRefusedPod", Message: condition.Message, OutOfResources: true}
		}
	}
	return c, nil
}

// hostScaleUpGrace is how long a pod may be unschedulable before that counts as a failure. It gives the host cluster's
// own autoscaler time to add a node.
const hostScaleUpGrace = time.Minute

// trimPod is an informer transform that reduces a Pod to a hostPod.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	p := &hostPod{
		ObjectMeta: trimMeta(&pod.ObjectMeta),
		controller: controllerOf(&pod.ObjectMeta),
		finished:   podutil.IsPodTerminal(pod),
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			p.failure = &nodegroup.Failure{Code: "HostFull", Message: condition.Message, OutOfResources: true}
			p.reportFailureAfter = condition.LastTransitionTime.Add(hostScaleUpGrace)
		}
	}
	for _, status := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
		if waiting := status.State.Waiting; waiting != nil {
			switch waiting.Reason {
			case "ImagePullBackOff", "InvalidImageName", "CrashLoopBackOff", "CreateContainerConfigError":
				p.failure = &nodegroup.Failure{Code: waiting.Reason, Message: status.Name + ": " + waiting.Message}
			}
		}
	}
	return p, nil
}

// controllerOf returns the name of a pod's controller. For an orphaned pod it uses the name label.
func controllerOf(pod *metav1.ObjectMeta) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Name
	}
	return pod.Labels[nameLabel]
}

// mayRun reports whether a pod's containers may still run: it is not being deleted, or is within its grace period.
func mayRun(pod *metav1.ObjectMeta, now time.Time) bool {
	return pod.DeletionTimestamp == nil || now.Before(pod.DeletionTimestamp.Time)
}

// controllerIndex is the index function of byController.
func controllerIndex(object any) ([]string, error) {
	return []string{object.(*hostPod).controller}, nil
}
