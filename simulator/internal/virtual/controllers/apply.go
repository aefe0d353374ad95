package controllers

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// Apply does what a workload's controller would when the workload is created or changed. Its namespace must exist,
// and the object must have passed Check.
func (m *Manager) Apply(o *manifest.Object, spec *workload.Workload) {
	m.config.Record(recorder.WorkloadApplied{Namespace: o.Namespace})
	w := m.owners[KeyOf(o)]
	switch {
	case w == nil:
	case w.refusal != "":
		// A Pod that was refused gets another try.
		m.deleteOwner(w)
		w = nil
	case bytes.Equal(w.applied, o.JSON), w.hasEnded, spec.Kind == workload.Pod:
		return
	case spec.Kind == workload.DaemonSet:
		m.deleteOwner(w)
		w = nil
	}
	isNew := w == nil
	if isNew {
		w = m.newOwner(KeyOf(o), controllerKindOf(spec.Kind))
	}
	w.applied = o.JSON
	switch {
	case spec.Kind == workload.Pod:
		m.applyPod(w, spec)
	case spec.Kind == workload.DaemonSet:
		m.applyDaemonSet(w, spec)
	case isCronJob(o):
		m.applyCronJob(w, o, spec)
	default:
		if isNew && spec.Kind.RunsToCompletion {
			m.recordSubmission(w, spec.Labels, recorder.JobChanged{})
		}
		m.scaleApplied(w, o, spec)
		m.replaceSets(w, m.podSetsOf(w, spec))
	}
}

// Check returns the error that Apply would meet in a workload, so that a run can refuse it before it starts.
func Check(o *manifest.Object) error {
	if !isCronJob(o) {
		return nil
	}
	_, err := parseCronJob(o)
	return err
}

// controllerKindOf returns the kind that a workload's pods name as their controller's. The pods of a custom kind
// are those of its stand-in Jobs.
func controllerKindOf(kind *workload.Kind) string {
	switch {
	case kind == workload.Pod:
		return ""
	case kind == workload.DaemonSet, kind.AdmittedPerPod:
		return kind.Name
	}
	return "Job"
}

// podSetsOf returns the sets that a workload's spec asks for. For a job, it also sets the owner's limits.
func (m *Manager) podSetsOf(w *owner, spec *workload.Workload) (sets []*podSet) {
	if spec.Kind.AdmittedPerPod {
		return m.replicaSetsOf(w, spec)
	}
	spec.UID = w.uid
	jobs := spec.Jobs()
	if !spec.Kind.IsBuiltIn() {
		jobs = workload.StandIns(spec)
	}
	for _, job := range jobs {
		if m.config.LabelJobPods {
			job.Spec.Template = workload.WithJobLabels(job.Spec.Template, job.Name)
		}
		s := m.newSet(w, job.Name, m.templateOf(w.namespace, &job.Spec.Template), &job.ObjectMeta)
		s.parallelism = int(ptr.Deref(job.Spec.Parallelism, 1))
		s.completions = int(ptr.Deref(job.Spec.Completions, noCompletions))
		s.isSuspended = ptr.Deref(job.Spec.Suspend, false)
		if w.job != nil {
			w.deadline = time.Duration(min(ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0), math.MaxInt32)) * time.Second
			w.backoffLimit = int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit))
			w.keepsFinishedPods = job.Spec.TTLSecondsAfterFinished == nil && w.parent == nil
		}
		sets = append(sets, s)
	}
	return sets
}

// replicaSetsOf returns one set for all replicas of a Deployment or the like. If the workload is in a queue, it
// returns a set for each replica, since Kueue admits them one by one.
func (m *Manager) replicaSetsOf(w *owner, spec *workload.Workload) (sets []*podSet) {
	replicas := spec.PodSets[0]
	template := m.templateOf(w.namespace, &replicas.Template)
	meta := &metav1.ObjectMeta{Labels: labels.Merge(template.Labels, spec.Labels), Annotations: template.Annotations}
	if m.config.Queues.LocalQueueOf(w.namespace, meta.Labels) == "" {
		s := m.newSet(w, replicas.Name, template, meta)
		s.parallelism = replicas.Count
		return []*podSet{s}
	}
	for i := range replicas.Count {
		sets = append(sets, m.newSet(w, fmt.Sprint(replicas.Name, "-", i), template, meta))
	}
	return sets
}

// replaceSets gives a workload the wanted sets. A present set that differs only in size keeps its pods.
// The pods of any other are deleted, and created anew.
func (m *Manager) replaceSets(w *owner, wanted []*podSet) {
	obsolete := map[string]*podSet{}
	for _, s := range w.sets {
		obsolete[s.name] = s
	}
	var added []*podSet
	for i, s := range wanted {
		present := obsolete[s.name]
		if present == nil || !present.canBecome(s) {
			added = append(added, s)
			continue
		}
		delete(obsolete, s.name)
		present.parallelism = s.parallelism
		present.completions = s.completions
		present.isSuspended = s.isSuspended
		wanted[i] = present
		m.deleteSurplusPods(present)
	}
	for _, s := range w.sets {
		if obsolete[s.name] == s {
			m.dropSet(s)
		}
	}
	w.sets = wanted
	m.startSets(added)
	m.finishIfComplete(w)
}

// canBecome reports whether a set can be changed into another in place. One in a queue cannot change its size,
// since Kueue would have to admit it again.
func (s *podSet) canBecome(other *podSet) bool {
	isQueued := s.request != nil
	return isQueued == (other.request != nil) && (!isQueued || s.parallelism == other.parallelism) &&
		equality.Semantic.DeepEqual(s.template.PodTemplateSpec, other.template.PodTemplateSpec)
}

// applyPod creates a Pod that has no controller. Unless it is in a queue, it gets one try at admission.
func (m *Manager) applyPod(w *owner, spec *workload.Workload) {
	w.sets = m.replicaSetsOf(w, spec)
	w.keepsFinishedPods = true
	s := w.sets[0]
	s.completions = 1
	class := m.state.ClassOf(s.template, nil)
	if s.request == nil {
		if err := m.config.Quotas.Check(class); err != nil {
			w.refusal = err.Error()
		}
	}
	if pods.CanEnd(class.Pod.Spec.RestartPolicy) {
		m.recordSubmission(w, spec.Labels, recorder.JobChanged{Refusal: w.refusal})
	}
	switch {
	case w.refusal != "":
		w.hasEnded = true
		m.waitsChanged.Add(w)
	case s.request == nil:
		m.state.AddPod(m.newPod(s, class))
	default:
		m.startSets(w.sets)
	}
}
