package recorder

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// JobChanged is a job that has been submitted, or has changed since.
type JobChanged struct {
	UID                   types.UID
	Kind, Namespace, Name string
	// LocalQueue is the Kueue queue that it is submitted to, if any.
	LocalQueue string
	// Finished is set once it has succeeded or failed, and Gone once it has been deleted.
	Finished, Failed, Gone bool
	// HasMaxExecTime is set if Kueue ends it after some time.
	HasMaxExecTime bool
	// Recurring is set if a CronJob created it.
	Recurring bool
	// Replayed is set if it comes from a trace.
	Replayed bool
	// OnlySubmits is set for an object that is not a job itself, but creates jobs until it ends.
	OnlySubmits bool
	// Refusal is the reason, if quota admission rejected the job's creation.
	Refusal string
}

// jobs tracks the jobs and their pods.
type jobs struct {
	// byUID also holds the controllers of pods that have not been submitted as jobs, since a pod may be seen first.
	byUID map[types.UID]*job
	// submitted holds the jobs in order of submission, and open those that have not ended.
	submitted []*job
	open      sets.Set[*job]
	// refused holds the jobs that quota admission rejected, by kind, namespace and name.
	refused map[string]*job
	// changes counts the progress of jobs that no CronJob created: each end, and each change in the pods that are up.
	changes int
	// replayed counts the submitted jobs that come from traces, and openReplayed those of them that have not ended.
	replayed, openReplayed int
	// ending and endless hold the running jobs that will and will not end. ending excludes CronJobs' Jobs.
	ending, endless sets.Set[*job]
	// runTime is the scenario's default run time for pods. It may be nil.
	runTime *metav1.Duration
}

// job is the state of one job. Its JobChanged is the latest, and is empty if only its pods have been seen.
type job struct {
	JobChanged
	submitted, started, ended time.Time
	// deadline is when it fails unless it has ended. It is zero if it has none.
	deadline time.Time
	// runningSince is when it last began to run, and stalledSince when it stopped, unless it runs again.
	runningSince, stalledSince time.Time
	// stalled is the time since its start in which it has not run, up to stalledSince.
	stalled  time.Duration
	restarts restarts
	// size is how many pods must be up for the job to start.
	size int
	// up holds its pods that are running or have succeeded. It is nil once a job that started has ended.
	up map[types.UID]*podRecord
	// reason is why it waits at present, or empty if that is not known.
	reason quotaguard.Reason
	// since is the time up to which its wait has been added to causes.
	since time.Time
	// causes holds each reason for which it has waited, with the time spent on it.
	causes []*cause
	// lastReason is the most recent reason that was known.
	lastReason quotaguard.Reason
}

// cause is the total time that a job has waited for one reason, with the latest detail.
type cause struct {
	reason quotaguard.Reason
	lasted time.Duration
	detail string
}

// cause returns the job's record for a reason, and creates it on first use.
func (j *job) cause(reason quotaguard.Reason) *cause {
	i := slices.IndexFunc(j.causes, func(c *cause) bool { return c.reason == reason })
	if i < 0 {
		i = len(j.causes)
		j.causes = append(j.causes, &cause{reason: reason})
	}
	return j.causes[i]
}

func newJobs(runTime *metav1.Duration) *jobs {
	return &jobs{
		byUID: map[types.UID]*job{}, refused: map[string]*job{}, runTime: runTime,
		open: sets.New[*job](), ending: sets.New[*job](), endless: sets.New[*job](),
	}
}

// get returns the job with a UID. If there is none, it creates one that counts as submitted now.
func (all *jobs) get(uid types.UID, now time.Time) *job {
	if all.byUID[uid] == nil {
		all.byUID[uid] = &job{submitted: now, up: map[types.UID]*podRecord{}}
	}
	return all.byUID[uid]
}

func (e JobChanged) applyTo(r *Recorder) {
	r.tenant(nodegroup.Tenant{Namespace: e.Namespace})
	r.jobs.update(e, r.now)
	if e.Replayed && r.jobs.replayed == r.traceJobs && !r.costs.hasTraceEnded {
		r.costs.endTrace()
	}
	if e.Failed && !e.OnlySubmits {
		Warning(r.jobs.byUID[e.UID].String() + " has failed").applyTo(r)
	}
}

// JobDeadline is the time at which a job's activeDeadlineSeconds run out.
type JobDeadline struct {
	UID types.UID
	At  time.Time
}

func (e JobDeadline) applyTo(r *Recorder) {
	j := r.jobs.get(e.UID, r.now)
	j.deadline = e.At
	r.jobs.classify(j)
}

// update records a job's submission, a change to it, or its end.
func (all *jobs) update(e JobChanged, now time.Time) {
	j := all.get(e.UID, now)
	if j.UID == "" {
		all.open.Insert(j)
		all.resubmit(j, e, now)
		if !e.OnlySubmits {
			all.submitted = append(all.submitted, j)
		}
		if e.Replayed {
			all.replayed++
			all.openReplayed++
		}
	}
	// A step may report the job that it applied after the watch has reported its end, so Finished is never cleared.
	e.Finished = e.Finished || j.Finished
	j.JobChanged = e
	if e.Refusal != "" {
		j.lastReason = quotaguard.RejectedAtAdmission
		j.cause(quotaguard.RejectedAtAdmission).detail = e.Refusal
	}
	if (e.Finished || e.Gone || e.Refusal != "") && all.open.Has(j) {
		j.end(now)
		all.open.Delete(j)
		all.countChange(j)
		if j.Replayed {
			all.openReplayed--
		}
	}
	all.classify(j)
}

// classify puts a running job into ending or endless, and takes any other job out of both. A job that has timed out
// is in neither, since it may do so for ever. It releases the pods of a job that has started and ended.
func (all *jobs) classify(j *job) {
	all.ending.Delete(j)
	all.endless.Delete(j)
	if !j.ended.IsZero() && !j.started.IsZero() {
		j.up = nil
	}
	if !all.open.Has(j) {
		return
	}
	if pod := j.runningPod(); pod != nil && j.restarts.timeouts == 0 {
		if all.isEndless(j, pod) {
			all.endless.Insert(j)
		} else if !j.Recurring {
			all.ending.Insert(j)
		}
	}
}

// isEndless reports whether nothing will end a job of which a pod runs.
func (all *jobs) isEndless(j *job, pod *corev1.Pod) bool {
	_, ends, _ := workload.RunTime(pod, all.runTime)
	return !ends && j.deadline.IsZero() && pod.Spec.ActiveDeadlineSeconds == nil && !j.HasMaxExecTime
}

// resubmit remembers a job that admission rejected. If a job of the same name is accepted later, it replaces the
// rejected one, and its wait counts from that submission.
func (all *jobs) resubmit(j *job, e JobChanged, now time.Time) {
	name := e.String()
	first := all.refused[name]
	if e.Refusal != "" {
		all.refused[name] = j
	} else if first != nil {
		j.submitted = first.submitted
		j.causes = first.causes
		j.cause(quotaguard.RejectedAtAdmission).lasted = now.Sub(first.submitted)
		all.submitted = slices.DeleteFunc(all.submitted, func(other *job) bool { return other == first })
		delete(all.refused, name)
		delete(all.byUID, first.UID)
	}
}

// countChange counts a job's progress in changes, unless a CronJob created the job, or it may be timing out for ever.
func (all *jobs) countChange(j *job) {
	if !j.Recurring && j.restarts.timeouts == 0 {
		all.changes++
	}
}

// observe updates a pod's job after the pod has changed, and starts the job once its whole gang is up. A pod that has
// no controller, and can end, is a job itself.
func (all *jobs) observe(pod *podRecord, gone bool, now time.Time) {
	uid := workload.JobOf(pod.Pod)
	if uid == pod.UID && pods.CanEnd(pod.Spec.RestartPolicy) {
		all.update(JobChanged{
			UID: uid, Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, LocalQueue: pod.Labels[queues.QueueLabel],
			Finished: podutil.IsPodTerminal(pod.Pod), Gone: gone,
		}, now)
	}
	j := all.get(uid, now)
	if j.up == nil {
		return
	}
	before := len(j.up)
	j.size = workload.GangSize(pod.Pod)
	if pod.runs() && pod.runningSince.IsZero() {
		pod.runningSince = now
		j.restarts.isInterrupted = false
	}
	if pod.Status.Phase == corev1.PodSucceeded {
		j.restarts.timeouts = 0
	}
	if pod.Status.Phase == corev1.PodSucceeded || (pod.runs() && !gone) {
		j.up[pod.UID] = pod
	} else {
		delete(j.up, pod.UID)
	}
	if len(j.up) != before && all.open.Has(j) {
		all.countChange(j)
	}
	if len(j.up) >= j.size && j.started.IsZero() {
		j.accrue(now)
		j.started, j.runningSince = now, now
	}
	if j.ended.IsZero() {
		j.trackStall(now)
	}
	all.classify(j)
}

// runs reports whether a job has started, and has not stalled or ended.
func (j *job) runs() bool { return !j.started.IsZero() && j.stalledSince.IsZero() && j.ended.IsZero() }

// isStalled reports whether a job has been evicted, and waits to run again. After a timeout, it is not enough that some
// of its pods run, since it would time out again.
func (j *job) isStalled() bool {
	return j.ended.IsZero() && j.restarts.count > 0 && (!j.runs() || (j.restarts.timeouts > 0 && j.reason != ""))
}

// trackStall notes when a job that has started stops running, and when it runs again.
func (j *job) trackStall(now time.Time) {
	switch hasPod := j.runningPod() != nil; {
	case j.runs() && !hasPod:
		j.accrue(now)
		j.stalledSince = now
	case hasPod && !j.stalledSince.IsZero():
		j.accrue(now)
		j.stalled += now.Sub(j.stalledSince)
		j.runningSince, j.stalledSince = now, time.Time{}
	}
}

// end notes the end of a job. The time from its last pod's success is no stall, and an eviction that ends it is no
// restart.
func (j *job) end(now time.Time) {
	j.ended = now
	if j.Finished && !j.Failed {
		j.stalledSince = time.Time{}
		j.restarts.timeouts = 0
	} else if j.restarts.isInterrupted {
		j.restarts.count--
	}
}

// waited returns all the time between a job's submission and its end, or else now, in which it has not run.
func (j *job) waited(now time.Time) time.Duration {
	end := cmp.Or(j.ended, now)
	return cmp.Or(j.started, end).Sub(j.submitted) + j.stalled + end.Sub(cmp.Or(j.stalledSince, end))
}

// setWaitReason records why an open job is pending, given its waiting pods. NodeOnItsWay is used only if no pod has
// another reason, because it is transient.
func (all *jobs) setWaitReason(uid types.UID, waiting []report.Waiting, now time.Time) {
	j := all.byUID[uid]
	if !all.open.Has(j) {
		return
	}
	j.accrue(now)
	j.reason = ""
	for _, w := range waiting {
		if j.reason == "" || j.reason == quotaguard.NodeOnItsWay {
			j.reason = w.Reason
			j.lastReason = w.Reason
			j.cause(w.Reason).detail = w.Detail
		}
	}
}

// accrue adds the time since its last call to the current wait reason, unless the job runs.
func (j *job) accrue(now time.Time) {
	if j.reason != "" && !j.runs() {
		j.cause(j.reason).lasted += now.Sub(j.since)
	}
	j.since = now
}

// runningPod returns one of the job's running pods, or nil if there is none or its gang is incomplete.
func (j *job) runningPod() *corev1.Pod {
	if len(j.up) < j.size {
		return nil
	}
	for _, pod := range j.up {
		if pod.runs() {
			return pod.Pod
		}
	}
	return nil
}

func (e JobChanged) String() string { return e.Kind + " " + e.Namespace + "/" + e.Name }
