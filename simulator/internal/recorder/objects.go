package recorder

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// NodeChanged reports that a Node was created, updated or, if Gone is set, deleted.
type NodeChanged struct {
	Node *corev1.Node
	Gone bool
}

// PodChanged reports that a pod was created, updated or, if Gone is set, deleted.
type PodChanged struct {
	Pod  *corev1.Pod
	Gone bool
	// Foreign is set for a pod that is not the scenario's. A pod's first event decides.
	Foreign bool
	// Requests is what the pod takes of a node, if the engine has worked that out already. It must not be changed.
	Requests resources.Amounts
}

// podRecord is the latest version of a pod, with what the recorder has noted about it.
type podRecord struct {
	*corev1.Pod
	firstSeen                   time.Time
	foreign, started, succeeded bool
	// runningSince is when it was first seen to run, or zero.
	runningSince time.Time
	// unschedulableSince is when it was first seen to be Unschedulable. It is zero again once the pod is bound.
	unschedulableSince time.Time
	// lost is set once its node has been deleted, and isEvicted once it is bound to go. It may still be listed.
	lost, isEvicted bool
	// countedIn is the map of the Census that counts it at present, or nil.
	countedIn map[string]int
	// requests is as in the last PodChanged, and charge is what it takes of its node, while it has one.
	requests resources.Amounts
	charge   *charge
	// job is its job as of its last change. While it is up, it is at upIn.up[position].
	job, upIn *job
	position  int
	// hasRunTime is set if it ends by itself.
	hasRunTime bool
}

// runs reports whether a pod is running, is neither terminating nor evicted, and still has its node.
func (p *podRecord) runs() bool {
	return p.Status.Phase == corev1.PodRunning && p.DeletionTimestamp == nil && !p.lost && !p.isEvicted
}

// ClaimChanged reports that a ResourceClaim was created, updated or, if Gone is set, deleted.
type ClaimChanged struct {
	Claim *resourceapi.ResourceClaim
	Gone  bool
}

func (e ClaimChanged) applyTo(r *Recorder) {
	for _, uid := range r.costs.setClaim(e.Claim, e.Gone) {
		if pod := r.pods[uid]; pod != nil {
			r.syncPod(pod, false)
		}
	}
}

func (e NodeChanged) applyTo(r *Recorder) {
	if e.Gone {
		for _, pod := range r.costs.podsOn(e.Node.Name) {
			r.evictPod(pod, nodeLost)
		}
		delete(r.scaleUps.nodes, e.Node.Name)
	}
	before, after := r.groupOf(r.nodes[e.Node.Name]), r.groupOf(e.Node)
	r.census.countNode(r.nodes[e.Node.Name], -1)
	if e.Gone || after == nil {
		after = nil
		delete(r.nodes, e.Node.Name)
	} else {
		r.nodes[e.Node.Name] = e.Node
		r.census.countNode(e.Node, 1)
	}
	if before != after {
		r.addNodes(before, -1)
		r.addNodes(after, 1)
		r.nodeChanges++
		if before != nil {
			r.costs.close(e.Node.Name)
		}
		if after != nil {
			r.costs.open(e.Node.Name, after.Name)
		}
	}
	if e.Gone {
		for _, pod := range r.costs.podsOn(e.Node.Name) {
			pod.lost = true
			if metav1.GetControllerOfNoCopy(pod) == nil {
				const format = "Pod %s has gone with its node, and has no controller to start it again"
				Warning(fmt.Sprintf(format, klog.KObj(pod))).applyTo(r)
			}
			r.syncPod(pod, false)
		}
	}
	r.report.PeakNodes = max(r.report.PeakNodes, len(r.nodes))
}

// groupOf returns the report's entry for a Node's group, or nil if node is nil or belongs to no group.
func (r *Recorder) groupOf(node *corev1.Node) *report.Group {
	if node == nil {
		return nil
	}
	return r.groups[node.Labels[nodegroup.GroupLabel]]
}

// addNodes changes a group's node count, and updates its peak and its series. It ignores a nil group.
func (r *Recorder) addNodes(group *report.Group, count int) {
	if group != nil {
		group.FinalNodes += count
		group.PeakNodes = max(group.PeakNodes, group.FinalNodes)
		group.Nodes.Set(r.seconds(), float64(group.FinalNodes))
	}
}

// syncPod brings the census, the pod's job and the pod's charge up to date with the pod.
func (r *Recorder) syncPod(pod *podRecord, gone bool) {
	r.census.recount(pod, gone)
	r.jobs.observe(pod, gone, r.now)
	isBound := !gone && !pod.lost && pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod.Pod)
	r.countQueueUse(r.costs.setPod(pod, isBound))
}

func (e PodChanged) applyTo(r *Recorder) {
	pod := r.pods[e.Pod.UID]
	if pod == nil {
		pod = &podRecord{firstSeen: r.now, foreign: e.Foreign}
		r.pods[e.Pod.UID] = pod
		if !e.Foreign {
			r.tenant(nodegroup.Tenant{Namespace: e.Pod.Namespace})
		}
	}
	wasBound := pod.charge != nil
	pod.Pod, pod.requests = e.Pod, e.Requests
	if cause := disruptionOf(e.Pod); cause != "" {
		r.evictPod(pod, cause)
	}
	if e.Gone {
		delete(r.pods, pod.UID)
	}
	if pod.foreign {
		return
	}
	r.syncPod(pod, e.Gone)
	if !wasBound {
		r.scaleUps.observe(pod, r.now)
	}
	succeeded := pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil
	if !pod.started && (succeeded || pod.Status.Phase == corev1.PodRunning) {
		pod.started = true
		r.waits[pod.Namespace] = append(r.waits[pod.Namespace], r.now.Sub(pod.firstSeen).Seconds())
	}
	if e.Gone && !pod.started {
		r.deletedUnstarted[pod.Namespace]++
	}
	if !pod.succeeded && succeeded {
		pod.succeeded = true
		count(r.census.Succeeded, pod.Namespace, 1)
	}
}

// podsNeverStarted counts, by namespace, the scenario's pods that have not started, or were deleted first.
func (r *Recorder) podsNeverStarted() map[string]int {
	counts := maps.Clone(r.deletedUnstarted)
	for _, pod := range r.pods {
		if !pod.foreign && !pod.started {
			counts[pod.Namespace]++
		}
	}
	return counts
}
