package recorder

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// The causes of an eviction, apart from Kueue's.
const (
	PreemptedByScheduler = "the scheduler has preempted it for a pod of higher priority"
	Drained              = "its node is being drained"
	nodeLost             = "its node has gone"
)

// ByKueue returns the cause of an eviction by Kueue, from Kueue's own name for it and an explanation.
func ByKueue(reason, message string) string { return message + " (" + reason + ")" }

// evictionWindow is the time within which a job's evictions for one cause count as one, as when a node has several of
// its pods.
const evictionWindow = 2 * time.Second

// restarts is what evictions have done to a job.
type restarts struct {
	// count is the number of evictions that have interrupted it, and lostGPUHours the work that they have undone.
	count        int
	lostGPUHours float64
	// isInterrupted is set from such an eviction until one of its pods starts.
	isInterrupted bool
	// timeouts counts its evictions for pods that did not come up, since a pod of it last succeeded.
	timeouts int

	lastCause    string
	lastEviction time.Time
}

// PodEvicted reports that a pod is about to be deleted, and not by its controller or its user.
type PodEvicted struct {
	UID   types.UID
	Cause string
}

func (e PodEvicted) applyTo(r *Recorder) { r.evictPod(r.pods[e.UID], e.Cause) }

// JobEvicted reports that a workload has lost its admission, and that some pods of it are about to be deleted.
type JobEvicted struct {
	// UID is the workload's, and Name its kind, namespace and name.
	UID         types.UID
	Name, Cause string
	Pods        []types.UID
	// IsTimeout is set if the cause is that its pods have not all come up.
	IsTimeout bool
}

func (e JobEvicted) applyTo(r *Recorder) {
	j := r.jobs.get(e.UID, r.now)
	if r.noteEviction(j, e.Name, "", e.Cause) && e.IsTimeout {
		j.restarts.timeouts++
		if j.restarts.timeouts == 1 {
			// Its quota is free for another job now.
			r.jobs.changes++
		}
	}
	for _, uid := range e.Pods {
		r.evictPod(r.pods[uid], e.Cause)
	}
	r.jobs.classify(j)
}

// noteEviction adds an eviction to the report's events, and reports whether it is not a part of the last one.
func (r *Recorder) noteEviction(j *job, name, group, cause string) (isNew bool) {
	last := &j.restarts
	if last.lastCause == cause && r.now.Sub(last.lastEviction) < evictionWindow {
		return false
	}
	last.lastCause, last.lastEviction = cause, r.now
	r.noteEvent(report.Event{Kind: report.Eviction, Group: group, Message: name + " is evicted: " + cause})
	return true
}

// evictPod notes the eviction of a pod, and the work that is lost with it. It ignores a pod that is nil, does not run
// or has been noted.
func (r *Recorder) evictPod(pod *podRecord, cause string) {
	if pod == nil || pod.foreign || pod.runningSince.IsZero() || pod.isEvicted || pods.IsDaemon(pod.Pod) {
		return
	}
	j := r.jobs.get(workload.JobOf(pod.Pod), r.now)
	name := "Pod " + klog.KObj(pod).String()
	if j.UID != "" {
		name = j.String()
	}
	r.noteEviction(j, name, ptr.Deref(r.groupOf(r.nodes[pod.Spec.NodeName]), report.Group{}).Name, cause)
	if !j.runs() {
		pod.isEvicted = true
		return
	}
	// The work of a gang ends with that of any of its pods.
	lost := []*podRecord{pod}
	if j.size > 1 {
		lost = slices.SortedFunc(slices.Values(j.up), func(a, b *podRecord) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, each := range lost {
		if charge := each.charge; charge != nil && !each.isEvicted {
			ran := min(r.now.Sub(each.runningSince), r.now.Sub(j.runningSince))
			j.restarts.lostGPUHours += charge.gpus * (ran - workload.SavedWork(each.Pod, ran)).Hours()
		}
	}
	pod.isEvicted = true
	if !j.restarts.isInterrupted {
		j.restarts.count++
	}
	j.restarts.isInterrupted = true
	r.jobs.observe(pod, false, r.now)
}

// disruptionOf returns the cause of a pod's eviction as its DisruptionTarget condition gives it, or "".
func disruptionOf(pod *corev1.Pod) string {
	_, condition := podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget)
	switch {
	case condition == nil || condition.Status != corev1.ConditionTrue:
		return ""
	case condition.Reason == corev1.PodReasonPreemptionByScheduler:
		return PreemptedByScheduler
	case condition.Reason == "EvictionByEvictionAPI":
		return Drained
	}
	return nodeLost
}
