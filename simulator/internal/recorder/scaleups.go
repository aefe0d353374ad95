package recorder

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// scaleUps measures how long the autoscaler takes to react: from a pod's Unschedulable condition to the grant of the
// node that the pod is then bound to.
type scaleUps struct {
	// nodes holds the nodes that were granted during the run and still exist, by name.
	nodes map[string]grantedNode
	// seconds holds the measured times, by namespace.
	seconds map[string][]float64
}

// grantedNode is when a node was granted, and when it got its first pod. firstUsed is zero until then.
type grantedNode struct{ granted, firstUsed time.Time }

func newScaleUps() scaleUps {
	return scaleUps{nodes: map[string]grantedNode{}, seconds: map[string][]float64{}}
}

// observe takes the latest version of a pod, and measures it once it is bound. A pod that gets a node which was already
// on its way counts as 0. One that gets a node which was already in use did not wait for a scale-up, and is left out.
func (s *scaleUps) observe(pod *podRecord, now time.Time) {
	if pod.Spec.NodeName == "" {
		if pod.unschedulableSince.IsZero() && isUnschedulable(pod.Pod) {
			pod.unschedulableSince = now
		}
		return
	}
	since := pod.unschedulableSince
	pod.unschedulableSince = time.Time{}
	node, isGranted := s.nodes[pod.Spec.NodeName]
	if !isGranted {
		return
	}
	if node.firstUsed.IsZero() {
		node.firstUsed = now
		s.nodes[pod.Spec.NodeName] = node
	}
	if !since.IsZero() && !node.firstUsed.Before(since) {
		s.seconds[pod.Namespace] = append(s.seconds[pod.Namespace], max(node.granted.Sub(since), 0).Seconds())
	}
}

func isUnschedulable(pod *corev1.Pod) bool {
	_, condition := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	return condition != nil && condition.Reason == corev1.PodReasonUnschedulable
}

// p95 returns the 95th percentile over some namespaces, or nil if none of their pods waited for a scale-up.
func (s *scaleUps) p95(namespaces []string) *float64 {
	var seconds []float64
	for _, namespace := range namespaces {
		seconds = append(seconds, s.seconds[namespace]...)
	}
	if len(seconds) == 0 {
		return nil
	}
	return new(report.WaitsOf(seconds).P95)
}
