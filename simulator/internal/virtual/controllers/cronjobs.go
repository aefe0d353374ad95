package controllers

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// cronJob is the schedule of a CronJob, and its Jobs that have not ended.
type cronJob struct {
	schedule cron.Schedule
	spec     *batchv1.CronJobSpec
	// jobSpec is that of each of its Jobs.
	jobSpec *workload.Workload

	nextRun *timeline.Event
	active  []*owner
	// missed is the last start that the policy Forbid has put off until the active Job ends, or zero.
	missed time.Time
	// succeeded and failed hold its Jobs that have ended and still exist, oldest first.
	succeeded, failed []*owner
}

func isCronJob(o *manifest.Object) bool {
	return o.GroupVersionKind == batchv1.SchemeGroupVersion.WithKind("CronJob")
}

func parseCronJob(o *manifest.Object) (*cronJob, error) {
	object, err := manifest.As[batchv1.CronJob](o)
	if err != nil {
		return nil, err
	}
	schedule, err := cron.ParseStandard("TZ=" + ptr.Deref(object.Spec.TimeZone, "UTC") + " " + object.Spec.Schedule)
	if err != nil {
		return nil, o.Errorf("spec.schedule", "%v", err)
	}
	return &cronJob{schedule: schedule, spec: &object.Spec}, nil
}

// applyCronJob replaces a CronJob's schedule. Its active Jobs go on.
func (m *Manager) applyCronJob(w *owner, o *manifest.Object, jobSpec *workload.Workload) {
	c, _ := parseCronJob(o) // it has passed Check
	c.jobSpec = jobSpec
	if old := w.cronJob; old != nil {
		m.timeline.Cancel(old.nextRun)
		c.active, c.succeeded, c.failed = old.active, old.succeeded, old.failed
	}
	w.cronJob = c
	// A suspended CronJob has no pod set.
	if len(jobSpec.PodSets) > 0 {
		m.scheduleNextRun(w)
	}
}

func (m *Manager) scheduleNextRun(w *owner) {
	now := m.timeline.Now()
	at := w.cronJob.schedule.Next(now)
	if at.IsZero() {
		return
	}
	w.cronJob.nextRun = m.timeline.After(at.Sub(now), timeline.Arrival, func() {
		m.createScheduledJob(w)
		m.scheduleNextRun(w)
	})
}

// createScheduledJob creates a CronJob's next Job, as far as its concurrency policy allows.
func (m *Manager) createScheduledJob(parent *owner) {
	c := parent.cronJob
	c.missed = time.Time{}
	if len(c.active) > 0 && c.spec.ConcurrencyPolicy == batchv1.ForbidConcurrent {
		c.missed = m.timeline.Now()
		return
	}
	if c.spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent {
		m.deleteActiveJobs(c)
	}
	spec := *c.jobSpec
	spec.Name = fmt.Sprint(parent.key.Name, "-", m.timeline.Now().Unix())
	w := m.newOwner(Key{batchv1.GroupName, "Job", parent.key.Namespace, spec.Name}, "Job")
	w.parent = parent
	c.active = append(c.active, w)
	m.recordSubmission(w, spec.Labels, recorder.JobChanged{Recurring: true})
	m.replaceSets(w, m.podSetsOf(w, &spec))
}

func (m *Manager) onScheduledJobEnded(job *owner) {
	c := job.parent.cronJob
	c.active = slices.DeleteFunc(c.active, func(each *owner) bool { return each == job })
	switch {
	case job.job.Failed:
		c.failed = m.trimHistory(append(c.failed, job), ptr.Deref(c.spec.FailedJobsHistoryLimit, 1))
	case job.job.Finished:
		c.succeeded = m.trimHistory(append(c.succeeded, job), ptr.Deref(c.spec.SuccessfulJobsHistoryLimit, 3))
	}
	deadline := float64(ptr.Deref(c.spec.StartingDeadlineSeconds, math.MaxInt64))
	if !c.missed.IsZero() && m.timeline.Since(c.missed).Seconds() <= deadline {
		m.createScheduledJob(job.parent)
	}
}

// trimHistory deletes the oldest of some Jobs that have ended, and returns those that are left.
func (m *Manager) trimHistory(jobs []*owner, limit int32) []*owner {
	for ; len(jobs) > int(max(limit, 0)); jobs = jobs[1:] {
		m.deleteFinishedPods(jobs[0])
	}
	return jobs
}

func (m *Manager) stopCronJob(c *cronJob) {
	m.timeline.Cancel(c.nextRun)
	c.missed = time.Time{}
	m.deleteActiveJobs(c)
	m.trimHistory(slices.Concat(c.succeeded, c.failed), 0)
}

func (m *Manager) deleteActiveJobs(c *cronJob) {
	for _, job := range slices.Clone(c.active) {
		m.deleteOwner(job)
	}
}
