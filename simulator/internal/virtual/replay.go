package virtual

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
	"github.com/quotamark/quotamark/simulator/internal/virtual/controllers"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Replay submits a trace's jobs at their times, from now on. Only the next job is on the timeline at any time.
func (c *Cluster) Replay(_ context.Context, r *replay.Replay) error {
	c.ensureNamespaces(r.Namespaces...)
	c.progress.replayedJobs += len(r.Jobs)

	began, remaining := c.Now(), r.Jobs
	meta := &metav1.ObjectMeta{Labels: r.Labels()}
	var submitNext func()
	submitNext = func() {
		job := &remaining[0]
		// A step may have deleted the namespace meanwhile.
		c.ensureNamespaces(job.Namespace)
		c.workloads.SubmitReplayed(r, job, meta)
		remaining = remaining[1:]
		if len(remaining) > 0 {
			c.timeline.After(remaining[0].Submit-c.Since(began), timeline.Arrival, submitNext)
		}
	}
	c.timeline.After(remaining[0].Submit, timeline.Arrival, submitNext)
	return nil
}

// ensureNamespaces creates those of some namespaces that do not exist.
func (c *Cluster) ensureNamespaces(names ...string) {
	var created []controllers.Key
	for _, name := range names {
		if c.ensureNamespace(name) {
			created = append(created, namespaceKey(name))
		}
	}
	if len(created) > 0 {
		c.updatePolicyFor(created)
	}
}
