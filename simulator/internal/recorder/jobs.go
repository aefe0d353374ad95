package recorder

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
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
	// changes counts what has happened to jobs and nodes.
	changes     int
	lastExplain time.Time
}

type job struct {
	JobChanged
	submitted, started, ended time.Time
	// size is how many pods must be up. up holds those that run or have succeeded.
	size int
	up   map[types.UID]*podRecord
	// now is why it waits at present, if that is known.
	now quotaguard.Reason
	// causes holds what it has waited for before its start, or waits for at present.
	causes map[quotaguard.Reason]*cause
	last   quotaguard.Reason
}

type cause struct {
	lasted time.Duration
	detail string
}

func newJobs() *jobs {
	return &jobs{byUID: map[types.UID]*job{}, open: sets.New[*job](), refused: map[string]*job{}}
}

func (all *jobs) get(uid types.UID, now time.Time) *job {
	if all.byUID[uid] == nil {
		all.byUID[uid] = &job{submitted: now, up: map[types.UID]*podRecord{}, causes: map[quotaguard.Reason]*cause{}}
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

func (all *jobs) update(e JobChanged, now time.Time) {
	j := all.get(e.UID, now)
	if j.UID == "" {
		all.open.Insert(j)
		all.resubmit(j, e, now)
		if !e.OnlySubmits {
			all.submitted = append(all.submitted, j)
		}
	}
	// What a step has applied may be told after what the watch has seen since.
	e.Finished = e.Finished || j.Finished
	if j.JobChanged = e; e.Refusal != "" {
		j.last, j.causes[quotaguard.RejectedAtAdmission] = quotaguard.RejectedAtAdmission, &cause{detail: e.Refusal}
	}
	if (e.Finished || e.Gone || e.Refusal != "") && all.open.Has(j) {
		j.ended = now
		all.open.Delete(j)
		all.note(j)
	}
}

// resubmit lets a job take the place of an earlier try that was refused, and wait from then.
func (all *jobs) resubmit(j *job, e JobChanged, now time.Time) {
	name := (&job{JobChanged: e}).String()
	first := all.refused[name]
	if e.Refusal != "" {
		all.refused[name] = j
	} else if first != nil {
		j.submitted, j.causes = first.submitted, first.causes
		j.causes[quotaguard.RejectedAtAdmission].lasted = now.Sub(first.submitted)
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
	uid := pods.JobOf(pod.Pod)
	if uid == pod.UID && canEnd(pod.Pod) {
		all.update(JobChanged{
			UID: uid, Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, LocalQueue: pod.Labels[queues.QueueLabel],
			Finished: pods.IsFinished(pod.Pod), Gone: gone,
		}, now)
	}
	j := all.get(uid, now)
	before := len(j.up)
	if j.size = pods.GangSize(pod.Pod); pod.Status.Phase == corev1.PodSucceeded || (pod.runs() && !gone) {
		j.up[pod.UID] = pod
	} else {
		delete(j.up, pod.UID)
	}
	if len(j.up) != before && all.open.Has(j) {
		all.note(j)
	}
	if len(j.up) >= j.size {
		j.started = cmp.Or(j.started, now)
	}
}

// canEnd reports whether a pod may stop for good.
func canEnd(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy != "" && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
}

// explain gives each open job the reason of its waiting pods. One that waits for a node comes last, as it will pass.
func (all *jobs) explain(waiting []report.Waiting, now time.Time) {
	for j := range all.open {
		if j.now != "" && j.started.IsZero() {
			j.causes[j.now].lasted += now.Sub(all.lastExplain)
		}
		j.now = ""
	}
	all.lastExplain = now
	for _, w := range waiting {
		if j := all.byUID[w.Job]; all.open.Has(j) && (j.now == "" || j.now == quotaguard.NodeOnItsWay) {
			j.now, j.last, j.causes[w.Reason] = w.Reason, w.Reason, cmp.Or(j.causes[w.Reason], &cause{})
			j.causes[w.Reason].detail = w.Detail
		}
	}
}

// runningPod returns nil unless the job's run time is passing.
func (j *job) runningPod() *corev1.Pod {
	for _, pod := range j.up {
		if pod.runs() && len(j.up) >= j.size {
			return pod.Pod
		}
	}
	return nil
}

func (j *job) String() string { return fmt.Sprintf("%s %s/%s", j.Kind, j.Namespace, j.Name) }

// OpenJobs is the jobs that have not ended.
type OpenJobs struct {
	Count int
	// Running holds a pod of each that runs, by the job's name.
	Running map[string]*corev1.Pod
	// Reasons holds why the others wait. It has "" for one whose reason is not known.
	Reasons sets.Set[quotaguard.Reason]
	// MayBeFreed is set if a job that is left out runs.
	MayBeFreed bool
	// Changes goes up whenever a job or a node does anything.
	Changes int
}

// OpenJobs leaves out those that CronJobs have made since a given time, or there might never be none.
func (r *Recorder) OpenJobs(since time.Time) OpenJobs {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := OpenJobs{Running: map[string]*corev1.Pod{}, Reasons: sets.New[quotaguard.Reason](), Changes: r.jobs.changes}
	for j := range r.jobs.open {
		pod := j.runningPod()
		if j.Recurring && j.submitted.After(since) {
			open.MayBeFreed = open.MayBeFreed || pod != nil
			continue
		}
		if open.Count++; pod != nil {
			open.Running[j.String()] = pod
		} else {
			open.Reasons.Insert(j.now)
		}
	}
	return open
}
