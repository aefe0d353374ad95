package controllers

import (
	"fmt"
	"slices"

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
	policy   batchv1.ConcurrencyPolicy
	// jobSpec is that of each of its Jobs.
	jobSpec *workload.Workload

	nextRun *timeline.Event
	active  []*owner
	// isOverdue is set if the policy Forbid has put a Job off until the active one ends.
	isOverdue bool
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
	return &cronJob{schedule: schedule, policy: object.Spec.ConcurrencyPolicy}, nil
}

// applyCronJob replaces a CronJob's schedule. Its active Jobs go on.
func (m *Manager) applyCronJob(w *owner, o *manifest.Object, jobSpec *workload.Workload) {
	c, _ := parseCronJob(o) // it has passed Check
	c.jobSpec = jobSpec
	if old := w.cronJob; old != nil {
		m.timeline.Cancel(old.nextRun)
		c.active = old.active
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
	c.isOverdue = len(c.active) > 0 && c.policy == batchv1.ForbidConcurrent
	if c.isOverdue {
		return
	}
	if c.policy == batchv1.ReplaceConcurrent {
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
	if c.isOverdue {
		m.createScheduledJob(job.parent)
	}
}

func (m *Manager) stopCronJob(c *cronJob) {
	m.timeline.Cancel(c.nextRun)
	c.isOverdue = false
	m.deleteActiveJobs(c)
}

func (m *Manager) deleteActiveJobs(c *cronJob) {
	for _, job := range slices.Clone(c.active) {
		m.deleteOwner(job)
	}
}
