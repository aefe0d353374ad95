package virtual

import (
	"fmt"
	"slices"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// schedule is a CronJob's.
type schedule struct {
	cron.Schedule
	policy batchv1.ConcurrencyPolicy
	// load is one of its Jobs.
	load *workload.Workload

	next   *event
	active []*owner
	// missed is set once Forbid has put a Job off.
	missed bool
}

// scheduleOf returns nil for an object that is no CronJob.
func scheduleOf(o *manifest.Object) (*schedule, error) {
	if o.GroupVersionKind != batchv1.SchemeGroupVersion.WithKind("CronJob") {
		return nil, nil
	}
	job, err := manifest.As[batchv1.CronJob](o)
	if err != nil {
		return nil, err
	}
	times, err := cron.ParseStandard("TZ=" + ptr.Deref(job.Spec.TimeZone, "UTC") + " " + job.Spec.Schedule)
	if err != nil {
		return nil, o.Errorf("spec.schedule", "%v", err)
	}
	return &schedule{Schedule: times, policy: job.Spec.ConcurrencyPolicy}, nil
}

func (c *Cluster) applyCronJob(w *owner, o *manifest.Object, load *workload.Workload) {
	s, _ := scheduleOf(o) // New has checked it
	if old := w.schedule; old != nil {
		c.cancel(&old.next)
		s.active = old.active
	}
	// One that is suspended has no pod set.
	if w.schedule, s.load = s, load; len(load.PodSets) > 0 {
		c.awaitNextRun(w)
	}
}

func (c *Cluster) awaitNextRun(w *owner) {
	if at := w.schedule.Next(c.Now()); !at.IsZero() {
		w.schedule.next = c.after(at.Sub(c.Now()), arriving, func() {
			c.runScheduled(w)
			c.awaitNextRun(w)
		})
	}
}

func (c *Cluster) runScheduled(parent *owner) {
	s := parent.schedule
	if s.missed = len(s.active) > 0 && s.policy == batchv1.ForbidConcurrent; s.missed {
		return
	}
	if s.policy == batchv1.ReplaceConcurrent {
		c.deleteScheduled(s)
	}
	key := objectKey{batchv1.GroupName, "Job", parent.key.namespace, fmt.Sprint(parent.key.name, "-", c.Now().Unix())}
	w, load := c.newOwner(key, "Job"), *s.load
	w.madeBy, load.Name, s.active = parent, key.name, append(s.active, w)
	c.submit(w, recorder.JobChanged{Recurring: true, LocalQueue: c.localQueueOf(w.namespace, load.Labels)})
	c.replaceSets(w, c.setsOf(w, &load))
}

func (c *Cluster) scheduledJobEnded(w *owner) {
	s := w.madeBy.schedule
	s.active = slices.DeleteFunc(s.active, func(each *owner) bool { return each == w })
	if s.missed {
		c.runScheduled(w.madeBy)
	}
}

func (c *Cluster) stopSchedule(w *owner) {
	c.cancel(&w.schedule.next)
	w.schedule.missed = false
	c.deleteScheduled(w.schedule)
}

func (c *Cluster) deleteScheduled(s *schedule) {
	for _, w := range slices.Clone(s.active) {
		c.deleteOwner(w)
	}
}
