package virtual

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/trace"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// Replay has only the next of its jobs in the event queue.
func (c *Cluster) Replay(_ context.Context, r *replay.Replay) error {
	changed := false
	for _, name := range r.Namespaces {
		changed = c.provideNamespace(name) || changed
	}
	if changed {
		c.refreshPolicy()
	}
	began, jobs, meta := c.Now(), r.Jobs, &metav1.ObjectMeta{Labels: r.Labels()}
	var submitNext func()
	submitNext = func() {
		c.submitReplayed(r, &jobs[0], meta)
		if jobs = jobs[1:]; len(jobs) > 0 {
			c.after(jobs[0].Submit-c.Since(began), arriving, submitNext)
		}
	}
	c.after(jobs[0].Submit, arriving, submitNext)
	c.progress.toReplay += len(jobs)
	return nil
}

func (c *Cluster) submitReplayed(r *replay.Replay, job *trace.Job, meta *metav1.ObjectMeta) {
	// A step may have deleted it.
	if c.provideNamespace(job.Namespace) {
		c.refreshPolicy()
	}
	kind, parts := replay.Kind(job), replay.PodSets(job)
	w := c.newOwner(objectKey{kind.Group, kind.Name, job.Namespace, job.Name}, "Job")
	c.submit(w, recorder.JobChanged{Replayed: true, LocalQueue: c.localQueueOf(w.namespace, meta.Labels)})
	if len(parts) > 1 {
		meta = meta.DeepCopy()
		kueue.JoinPodGroup(meta, meta.Labels, job.Name, len(parts))
	}
	for _, part := range parts {
		key := templateKey{namespace: w.namespace, replay: r, shape: part.Shape}
		t := c.templateFor(key, func() *corev1.PodTemplateSpec { return r.Template(part.Shape) })
		s := c.newSet(w, job.Name, t, meta)
		s.parallelism, s.completions, s.annotations = part.Count, part.Count, replay.Annotations(job, t.Annotations)
		w.sets = append(w.sets, s)
	}
	c.startSets(w.sets)
}
