package recorder

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// LocalQueue may be empty.
	LocalQueue string
	// Finished is set once it has succeeded or failed, and Gone once it has been deleted.
	Finished, Failed, Gone bool
	// Recurring is set if a CronJob has made it.
	Recurring bool
	// Replayed is set if it comes from a trace.
	Replayed bool
	// OnlySubmits is set for what is no job itself, but makes jobs until it ends.
	OnlySubmits bool
	// Refusal is set for one that quota admission has not let exist.
	Refusal string
}

// jobs follows the jobs, and their pods.
type jobs struct {
	// byUID also holds the controllers of pods that have not been submitted as jobs, since a pod may be seen first.
	byUID map[types.UID]*job
	// submitted is in order, and open holds those that have not ended.
	submitted []*job
	open      sets.Set[*job]
	// refused holds those that quota admission has not let exist, by name.
	refused map[string]*job
	// changes counts what has happened to the jobs that no CronJob has made.
	changes int
	// replayed counts those of traces that have been submitted, and openReplayed those that have not ended.
	replayed, openReplayed int
	// ending and endless hold the open jobs that run, as their run time has an end or has none.
	ending, endless sets.Set[*job]
	runTime         *metav1.Duration
}

type job struct {
	JobChanged
	submitted, started, ended time.Time
	// deadline is when it fails unless it has ended. It is zero if it has none.
	deadline time.Time
	// size is how many pods must be up. up holds those that run or have succeeded.
	size int
	up   map[types.UID]*podRecord
	// now is why it waits at present, if that is known, and since when.
	now   quotaguard.Reason
	since time.Time
	// causes holds what it has waited for before its start, or waits for at present.
	causes []*cause
	last   quotaguard.Reason
}

type cause struct {
	reason quotaguard.Reason
	lasted time.Duration
	detail string
}

func (j *job) cause(reason quotaguard.Reason) *cause {
	i := slices.IndexFunc(j.causes, func(c *cause) bool { return c.reason == reason })
	if i < 0 {
		i, j.causes = len(j.causes), append(j.causes, &cause{reason: reason})
	}
	return j.causes[i]
}

func newJobs(runTime *metav1.Duration) *jobs {
	return &jobs{
		byUID: map[types.UID]*job{}, refused: map[string]*job{}, runTime: runTime,
		open: sets.New[*job](), ending: sets.New[*job](), endless: sets.New[*job](),
	}
}

func (all *jobs) get(uid types.UID, now time.Time) *job {
	if all.byUID[uid] == nil {
		all.byUID[uid] = &job{submitted: now, up: map[types.UID]*podRecord{}}
	}
	return all.byUID[uid]
}

func (e JobChanged) applyTo(r *Recorder) {
	r.tenant(nodegroup.Tenant{Namespace: e.Namespace})
	r.jobs.update(e, r.now)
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

func (all *jobs) update(e JobChanged, now time.Time) {
	j := all.get(e.UID, now)
	if j.UID == "" {
		all.open.Insert(j)
		all.resubmit(j, e, now)
		if !e.OnlySubmits {
			all.submitted = append(all.submitted, j)
		}
		if e.Replayed {
			all.replayed, all.openReplayed = all.replayed+1, all.openReplayed+1
		}
	}
	// What a step has applied may be told after what the watch has seen since.
	e.Finished = e.Finished || j.Finished
	if j.JobChanged = e; e.Refusal != "" {
		j.last, j.cause(quotaguard.RejectedAtAdmission).detail = quotaguard.RejectedAtAdmission, e.Refusal
	}
	if (e.Finished || e.Gone || e.Refusal != "") && all.open.Has(j) {
		j.ended = now
		all.open.Delete(j)
		all.note(j)
		if j.Replayed {
			all.openReplayed--
		}
	}
	all.classify(j)
}

// classify files a job that runs by whether it will end. It lets go of the pods of one that is over.
func (all *jobs) classify(j *job) {
	all.ending.Delete(j)
	all.endless.Delete(j)
	if !j.ended.IsZero() && !j.started.IsZero() {
		j.up = nil
	}
	if !all.open.Has(j) {
		return
	}
	if pod := j.runningPod(); pod != nil {
		if _, ends, _ := workload.RunTime(pod, all.runTime); !ends && j.deadline.IsZero() {
			all.endless.Insert(j)
		} else if !j.Recurring {
			all.ending.Insert(j)
		}
	}
}

// resubmit lets a job take the place of an earlier try that was refused, and wait from then.
func (all *jobs) resubmit(j *job, e JobChanged, now time.Time) {
	name := e.String()
	first := all.refused[name]
	if e.Refusal != "" {
		all.refused[name] = j
	} else if first != nil {
		j.submitted, j.causes = first.submitted, first.causes
		j.cause(quotaguard.RejectedAtAdmission).lasted = now.Sub(first.submitted)
		all.submitted = slices.DeleteFunc(all.submitted, func(other *job) bool { return other == first })
		delete(all.refused, name)
		delete(all.byUID, first.UID)
	}
}

func (all *jobs) note(j *job) {
	if !j.Recurring {
		all.changes++
	}
}

// observe takes a pod's event. A pod that has no controller, and can end, is a job itself.
func (all *jobs) observe(pod *podRecord, gone bool, now time.Time) {
	uid := workload.JobOf(pod.Pod)
	if uid == pod.UID && pods.CanEnd(pod.Spec.RestartPolicy) {
		all.update(JobChanged{
			UID: uid, Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, LocalQueue: pod.Labels[queues.QueueLabel],
			Finished: pods.IsFinished(pod.Pod), Gone: gone,
		}, now)
	}
	j := all.get(uid, now)
	if j.up == nil {
		return
	}
	before := len(j.up)
	if j.size = workload.GangSize(pod.Pod); pod.Status.Phase == corev1.PodSucceeded || (pod.runs() && !gone) {
		j.up[pod.UID] = pod
	} else {
		delete(j.up, pod.UID)
	}
	if len(j.up) != before && all.open.Has(j) {
		all.note(j)
	}
	if len(j.up) >= j.size && j.started.IsZero() {
		j.accrue(now)
		j.started = now
	}
	all.classify(j)
}

// explain gives an open job the reason of its waiting pods. One that waits for a node comes last, as it will pass.
func (all *jobs) explain(uid types.UID, waiting []report.Waiting, now time.Time) {
	j := all.byUID[uid]
	if !all.open.Has(j) {
		return
	}
	j.accrue(now)
	j.now = ""
	for _, w := range waiting {
		if j.now == "" || j.now == quotaguard.NodeOnItsWay {
			j.now, j.last, j.cause(w.Reason).detail = w.Reason, w.Reason, w.Detail
		}
	}
}

// accrue books the time up to now on the present reason.
func (j *job) accrue(now time.Time) {
	if j.now != "" && j.started.IsZero() {
		j.cause(j.now).lasted += now.Sub(j.since)
	}
	j.since = now
}

// runningPod returns nil unless the job's run time is passing.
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
