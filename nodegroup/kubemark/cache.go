package kubemark

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/nodegroup"
)

const byController = "controller"

// controller is what the cache keeps of a ReplicationController.
type controller struct {
	metav1.ObjectMeta
	group    string
	replicas int32
	// hollow is set if its pod runs a hollow kubelet.
	hollow bool
	// pinned is set if the Node is named after the controller, not after its pod.
	pinned  bool
	shape   shape
	failure *nodegroup.Failure
}

// hostPod is what the cache keeps of a pod of the host cluster.
type hostPod struct {
	metav1.ObjectMeta
	controller string
	finished   bool
	failure    *nodegroup.Failure
	// reportFailureAfter is when failure is no longer taken to be transient.
	reportFailureAfter time.Time
}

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
			c.hollow, c.pinned = true, hasWord(kubelet, "--name="+rc.Name)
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

// hostGrace gives the host cluster's own autoscaler time to make room.
const hostGrace = time.Minute

func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	p := &hostPod{
		ObjectMeta: trimMeta(&pod.ObjectMeta),
		controller: controllerOf(&pod.ObjectMeta),
		finished:   pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded,
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			p.failure = &nodegroup.Failure{Code: "HostFull", Message: condition.Message, OutOfResources: true}
			p.reportFailureAfter = condition.LastTransitionTime.Add(hostGrace)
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

// mayRun is false for a pod that is past its deletion grace period.
func mayRun(pod *metav1.ObjectMeta, now time.Time) bool {
	return pod.DeletionTimestamp == nil || now.Before(pod.DeletionTimestamp.Time)
}

func controllerIndex(object any) ([]string, error) {
	return []string{object.(*hostPod).controller}, nil
}
