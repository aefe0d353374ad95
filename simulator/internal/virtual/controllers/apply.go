package controllers

import (
	"bytes"
	"fmt"
	"math"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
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
	case kind.Name == "Deployment":
		return "ReplicaSet"
	case kind == workload.DaemonSet, kind.HasReplicas:
		return kind.Name
	}
	return "Job"
}

// podSetsOf returns the sets that a workload's spec asks for. For a job, it also sets the owner's limits.
func (m *Manager) podSetsOf(w *owner, spec *workload.Workload) (sets []*podSet) {
	if spec.Kind.HasReplicas {
		return m.replicaSetsOf(w, spec)
	}
	spec.UID = w.uid
	jobs := spec.Jobs()
	if !spec.Kind.IsBuiltIn() {
		jobs = workload.StandIns(spec, m.config.CustomPodsKeepNodes)
	}
	for i, job := range jobs {
		if m.config.LabelJobPods {
			job.Spec.Template = workload.WithJobLabels(job.Spec.Template, job.Name)
		}
		var failures *jobFailures
		if spec.PodSets[i].IsJob() {
			failures = &jobFailures{spec: &job.Spec}
		}
		for _, s := range m.setsOfJob(w, job) {
			s.failures = failures
			if m.config.BackOff {
				s.backoff = jobBackoff
			}
			sets = append(sets, s)
		}
		if w.job != nil {
			w.deadline = time.Duration(min(ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0), math.MaxInt32)) * time.Second
		}
		if seconds := job.Spec.TTLSecondsAfterFinished; seconds != nil {
			w.ttl = new(time.Duration(*seconds) * time.Second)
		}
	}
	return sets
}

// setsOfJob returns one set for a Job. If only its pods name a queue, Kueue admits them one by one, and the Job gets a
// set for each pod that it runs at a time.
func (m *Manager) setsOfJob(w *owner, job *batchv1.Job) (sets []*podSet) {
	template := m.templateOf(w.namespace, &job.Spec.Template)
	s := m.newSet(w, job.Name, template, &job.ObjectMeta)
	s.parallelism = int(ptr.Deref(job.Spec.Parallelism, 1))
	s.completions = int(ptr.Deref(job.Spec.Completions, noCompletions))
	s.isSuspended = ptr.Deref(job.Spec.Suspend, false)
	if s.request != nil || s.isSuspended || !m.config.Queues.Manages(w.namespace, template.Labels) {
		return []*podSet{s}
	}
	sets = m.setsOfOnePod(w, job.Name, template, &template.ObjectMeta, s.Wanted())
	for i, each := range sets {
		each.completions = max((s.completions+len(sets)-1-i)/len(sets), 1)
	}
	return sets
}

// replicaSetsOf returns one set for all replicas of a Deployment or the like, or one for each if Kueue admits them one
// by one.
func (m *Manager) replicaSetsOf(w *owner, spec *workload.Workload) (sets []*podSet) {
	replicas := spec.PodSets[0]
	template := m.templateOf(w.namespace, &replicas.Template)
	meta := &metav1.ObjectMeta{Labels: labels.Merge(template.Labels, spec.Labels), Annotations: template.Annotations}
	if spec.Kind.AdmittedPerPod && m.config.Queues.Manages(w.namespace, meta.Labels) {
		sets = m.setsOfOnePod(w, replicas.Name, template, meta, replicas.Count)
	} else {
		s := m.newSet(w, replicas.Name, template, meta)
		s.parallelism, s.isOrdered = replicas.Count, replicas.IsOrdered
		sets = []*podSet{s}
	}
	for _, s := range sets {
		if m.config.BackOff {
			s.backoff = replicasBackoff
		}
	}
	return sets
}

// setsOfOnePod returns so many sets of one pod, each of which is a workload of Kueue's.
func (m *Manager) setsOfOnePod(
	w *owner, name string, template *state.Template, meta *metav1.ObjectMeta, count int,
) (sets []*podSet) {
	for i := range count {
		s := m.newSet(w, fmt.Sprint(name, "-", i), template, meta)
		s.isAdmittedPerPod = true
		sets = append(sets, s)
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
		present.backoff.isAwake = true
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
