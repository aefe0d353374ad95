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
	"github.com/quotamark/quotamark/internal/worklist"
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
	// byOutlook counts the jobs of each outlook but unknown.
	byOutlook [outlooks]int
	// runTime is the scenario's default run time for pods. It may be nil.
	runTime *metav1.Duration
}

// outlook says whether a running job will end.
type outlook int

const (
	// unknown is for a job that does not run, that has timed out and may do so for ever, or that is a CronJob's and
	// will end.
	unknown outlook = iota
	ending
	endless
	outlooks
)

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
	// up holds its pods that are running or have succeeded. It is emptied once the job isOver.
	up      []*podRecord
	outlook outlook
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
		open: sets.New[*job](),
	}
}

// get returns the job with a UID. If there is none, it creates one that counts as submitted now.
func (all *jobs) get(uid types.UID, now time.Time) *job {
	j := all.byUID[uid]
	if j == nil {
		j = &job{submitted: now}
		all.byUID[uid] = j
	}
	return j
}

// isOpen reports whether a job has been submitted, and has not ended. It is false for a nil job.
func (j *job) isOpen() bool { return j != nil && j.UID != "" && j.ended.IsZero() }

// isOver reports whether a job has started and ended, so that its pods no longer matter.
func (j *job) isOver() bool { return !j.started.IsZero() && !j.ended.IsZero() }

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
	if (e.Finished || e.Gone || e.Refusal != "") && j.isOpen() {
		j.end(now)
		all.open.Delete(j)
		all.countChange(j)
		if j.Replayed {
			all.openReplayed--
		}
	}
	all.classify(j)
}

// classify brings a job's outlook up to date. It releases the pods of a job that is over.
func (all *jobs) classify(j *job) {
	if j.isOver() {
		j.up = nil
	}
	all.byOutlook[j.outlook]--
	j.outlook = unknown
	if pod := j.runningPod(); pod != nil && j.isOpen() && j.restarts.timeouts == 0 {
		if j.isEndless(pod) {
			j.outlook = endless
		} else if !j.Recurring {
			j.outlook = ending
		}
	}
	all.byOutlook[j.outlook]++
}

// isEndless reports whether nothing will end a job of which a pod runs.
func (j *job) isEndless(pod *podRecord) bool {
	return !pod.hasRunTime && j.deadline.IsZero() && pod.Spec.ActiveDeadlineSeconds == nil && !j.HasMaxExecTime
}

// resubmit remembers a job that admission rejected. If a job of the same name is accepted later, it replaces the
// rejected one, and its wait counts from that submission.
func (all *jobs) resubmit(j *job, e JobChanged, now time.Time) {
	if e.Refusal == "" && len(all.refused) == 0 {
		return
	}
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
	// A deletion changes neither a pod's owner nor its annotations.
	isKnown := gone && pod.job != nil
	if !isKnown {
		pod.job = all.get(workload.JobOf(pod.Pod), now)
	}
	j := pod.job
	if pods.CanEnd(pod.Spec.RestartPolicy) && (j.UID == pod.UID || j.UID == "" && workload.JobOf(pod.Pod) == pod.UID) {
		all.update(JobChanged{
			UID: pod.UID, Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name,
			LocalQueue: pod.Labels[queues.QueueLabel], Finished: podutil.IsPodTerminal(pod.Pod), Gone: gone,
		}, now)
	}
	if j.isOver() {
		return
	}
	before := len(j.up)
	if !isKnown {
		j.size = workload.GangSize(pod.Pod)
		_, pod.hasRunTime, _ = workload.RunTime(pod.Pod, all.runTime)
	}
	if pod.runs() && pod.runningSince.IsZero() {
		pod.runningSince = now
		j.restarts.isInterrupted = false
	}
	if pod.Status.Phase == corev1.PodSucceeded {
		j.restarts.timeouts = 0
	}
	j.setUp(pod, pod.Status.Phase == corev1.PodSucceeded || (pod.runs() && !gone))
	if len(j.up) != before && j.isOpen() {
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

// setUp adds a pod to those of the job that are up, or takes it out. A pod that has got another owner leaves its last
// job.
func (j *job) setUp(pod *podRecord, isUp bool) {
	if last := pod.upIn; last != nil && (last != j || !isUp) {
		pod.upIn = nil
		if !last.isOver() {
			last.up[len(last.up)-1].position = pod.position
			last.up = worklist.SwapDelete(last.up, pod.position)
		}
	}
	if isUp && pod.upIn == nil {
		pod.upIn, pod.position = j, len(j.up)
		j.up = append(j.up, pod)
	}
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
	if !j.isOpen() {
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
func (j *job) runningPod() *podRecord {
	if len(j.up) < j.size {
		return nil
	}
	// Those that have succeeded tend to be the older ones.
	for _, pod := range slices.Backward(j.up) {
		if pod.runs() {
			return pod
		}
	}
	return nil
}

func (e JobChanged) String() string { return e.Kind + " " + e.Namespace + "/" + e.Name }
