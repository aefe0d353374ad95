package controllers

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Key identifies an object.
type Key struct{ Group, Kind, Namespace, Name string }

// KeyOf returns the key of a manifest's object.
func KeyOf(o *manifest.Object) Key { return Key{o.Group, o.Kind, o.Namespace, o.Name} }

// owner is a workload, as its controller keeps it. A Pod that has no controller is its own.
type owner struct {
	key       Key
	serial    uint64
	uid       types.UID
	namespace *state.Namespace
	sets      []*podSet
	// references is what its pods have as their owners. It is nil for a Pod that has no controller.
	references []metav1.OwnerReference
	// applied is the manifest as a step last applied it. It is nil for a job of a trace or of a CronJob.
	applied []byte
	// scalable is set for a kind that a scaler may resize.
	scalable *scalable
	// hasEnded is set once it has finished, failed or been deleted.
	hasEnded bool

	// job is set for a workload that ends. It is the recorder's event about it.
	job *recorder.JobChanged
	// startedPods counts its pods that run or have succeeded. Their run time starts when gangSize of them have.
	startedPods, gangSize int
	// deadline is how long it may be active, or 0. deadlineEvent is set once that time has begun.
	deadline      time.Duration
	deadlineEvent *timeline.Event
	// savedWork is how much of its run time its checkpoints have saved.
	savedWork time.Duration
	// gang is set only for a trace's job that takes its quota and its nodes all at once. A manifest's gang has only a
	// gangSize.
	gang *gangState
	// finishedPods counts its pods that have ended and still exist. ttl is how long it exists once it has ended, or
	// nil if it stays.
	finishedPods int
	ttl          *time.Duration

	// refusal says why admission has not let a Pod with no controller exist.
	refusal string
	// isReportedWaiting is set if the last rows that TakeWaits returned for it were not empty.
	isReportedWaiting bool

	// cronJob is set for a CronJob, and parent for a Job that one has created.
	cronJob *cronJob
	parent  *owner
}

// isBarePod reports whether the workload is a Pod that has no controller.
func (w *owner) isBarePod() bool { return w.references == nil }

// newOwner adds a workload with no pod sets. controllerKind is the kind that its pods name as their controller's,
// or "" if they have none.
func (m *Manager) newOwner(key Key, controllerKind string) *owner {
	serial := m.state.NextSerial()
	w := &owner{
		key:       key,
		serial:    serial,
		uid:       state.UIDOf(serial),
		namespace: m.state.Namespace(key.Namespace),
		gangSize:  1,
	}
	if controllerKind != "" {
		w.references = []metav1.OwnerReference{
			{Kind: controllerKind, Name: key.Name, UID: w.uid, Controller: new(true)},
		}
	}
	m.owners[key] = w
	return w
}

// ownersOldestFirst returns the workloads that keep accepts.
func (m *Manager) ownersOldestFirst(keep func(*owner) bool) (kept []*owner) {
	for _, w := range m.owners {
		if keep(w) {
			kept = append(kept, w)
		}
	}
	slices.SortFunc(kept, func(a, b *owner) int { return cmp.Compare(a.serial, b.serial) })
	return kept
}

// allPods yields the workload's pods that have not finished.
func (w *owner) allPods(yield func(*ownedPod) bool) {
	for _, s := range w.sets {
		for _, p := range s.pods {
			if !yield(p) {
				return
			}
		}
	}
}

// recordSubmission makes a workload a job, and tells the recorder. objectLabels may put it into a queue.
func (m *Manager) recordSubmission(w *owner, objectLabels map[string]string, job recorder.JobChanged) {
	job.UID = w.uid
	job.Kind, job.Namespace, job.Name = w.key.Kind, w.key.Namespace, w.key.Name
	job.LocalQueue = m.config.Queues.LocalQueueOf(w.namespace, objectLabels)
	job.HasMaxExecTime = job.LocalQueue != "" && objectLabels[kueue.MaxExecTimeLabel] != ""
	w.job = &job
	m.config.Record(job)
}

// finishIfComplete ends a job once none of its sets has a pod left to run.
func (m *Manager) finishIfComplete(w *owner) {
	hasWorkLeft := func(s *podSet) bool { return s.Wanted() > 0 || (s.succeeded == 0 && s.completions != 0) }
	if w.job != nil && !w.hasEnded && !slices.ContainsFunc(w.sets, hasWorkLeft) {
		m.finish(w, false)
	}
}

// finish ends a job as succeeded or failed.
func (m *Manager) finish(w *owner, hasFailed bool) {
	w.job.Finished = true
	w.job.Failed = hasFailed
	m.end(w)
	// Keep a finished workload that came from a manifest: a later step may apply or delete it.
	if w.applied == nil {
		delete(m.owners, w.key)
	}
	if w.ttl != nil {
		m.timeline.After(*w.ttl, timeline.Completion, func() {
			m.deleteFinishedPods(w)
			if m.owners[w.key] == w {
				delete(m.owners, w.key)
			}
		})
	}
}

// keepFinishedPod counts a pod that has ended. It exists as long as its workload does, which for a job of a trace is
// no longer than it runs.
func (m *Manager) keepFinishedPod(w *owner) {
	if w.job == nil || !w.job.Replayed {
		w.finishedPods++
		m.config.Quotas.AddFinishedPods(w.namespace, 1)
	}
}

func (m *Manager) deleteFinishedPods(w *owner) {
	m.config.Quotas.AddFinishedPods(w.namespace, -w.finishedPods)
	w.finishedPods = 0
	m.blocked.notePartition(w.namespace.Partition)
}

// Delete deletes a workload with its pods. It does nothing if there is none of that key.
func (m *Manager) Delete(key Key) {
	m.scalers.Delete(scaling.Key(key))
	if w := m.owners[key]; w != nil {
		m.deleteOwner(w)
	}
}

// DeleteNamespace deletes every workload in a namespace.
func (m *Manager) DeleteNamespace(name string) {
	m.scalers.DeleteNamespace(name)
	for _, w := range m.ownersOldestFirst(func(w *owner) bool { return w.key.Namespace == name }) {
		m.deleteOwner(w)
	}
}

func (m *Manager) deleteOwner(w *owner) {
	delete(m.owners, w.key)
	if w.cronJob != nil {
		m.stopCronJob(w.cronJob)
	}
	if w.key.Kind == workload.DaemonSet.Name {
		m.deleteDaemonSet(w)
	}
	m.deleteFinishedPods(w)
	w.refusal = ""
	if w.job != nil {
		w.job.Gone = true
	}
	m.end(w)
}

// end deletes a workload's remaining pods, frees its quota, and tells the recorder and its CronJob.
func (m *Manager) end(w *owner) {
	w.hasEnded = true
	m.timeline.Cancel(w.deadlineEvent)
	for _, s := range w.sets {
		m.dropSet(s)
	}
	m.waitsChanged.Add(w)
	if w.job != nil {
		m.config.Record(*w.job)
	}
	if w.parent != nil {
		m.onScheduledJobEnded(w)
	}
}
