package virtual

import (
	"bytes"
	"fmt"
	"math"
	"slices"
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

// applyWorkload does what a workload's controller would, when it is created or changed.
func (c *Cluster) applyWorkload(o *manifest.Object, load *workload.Workload) {
	c.record(recorder.WorkloadApplied{Namespace: o.Namespace})
	c.unsettled = true
	w := c.owners[keyOf(o)]
	wasRefused := w != nil && w.refusal != ""
	switch {
	case w != nil && !wasRefused && (bytes.Equal(w.written, o.JSON) || w.isOver || load.Kind == podKind):
		return
	case wasRefused, w != nil && load.Kind == daemonSetKind:
		c.deleteOwner(w)
		w = nil
	}
	isNew := w == nil
	if isNew {
		w = c.newOwner(keyOf(o), controllerOf(load.Kind))
	}
	switch w.written = o.JSON; {
	case load.Kind == podKind:
		c.applyPod(w, load)
	case load.Kind == daemonSetKind:
		c.applyDaemonSet(w, load)
	case load.Kind.Name == "CronJob":
		c.applyCronJob(w, o, load)
	default:
		if isNew && load.Kind.Ends {
			c.submit(w, recorder.JobChanged{LocalQueue: c.localQueueOf(w.namespace, load.Labels)})
		}
		c.replaceSets(w, c.setsOf(w, load))
	}
}

// controllerOf is the kind that a workload's pods name as their controller's.
func controllerOf(kind *workload.Kind) string {
	switch {
	case kind == podKind:
		return ""
	case kind == daemonSetKind || kind.OneByOne:
		return kind.Name
	}
	return "Job"
}

func (c *Cluster) setsOf(w *owner, load *workload.Workload) (all []*podSet) {
	if load.Kind.OneByOne {
		return c.replicasOf(w, load)
	}
	load.UID = w.uid
	jobs := load.Jobs()
	if !load.Kind.IsBuiltIn() {
		jobs = workload.StandIns(load)
	}
	for _, job := range jobs {
		s := c.newSet(w, job.Name, c.templateOf(w.namespace, &job.Spec.Template), &job.ObjectMeta)
		s.parallelism = int(ptr.Deref(job.Spec.Parallelism, 1))
		s.completions, s.suspended = int(ptr.Deref(job.Spec.Completions, -1)), ptr.Deref(job.Spec.Suspend, false)
		if w.job != nil {
			w.deadline = time.Duration(min(ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0), math.MaxInt32)) * time.Second
			w.backoffLimit = int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit))
			w.keepsPods = job.Spec.TTLSecondsAfterFinished == nil && w.madeBy == nil
		}
		all = append(all, s)
	}
	return all
}

// replicasOf has a set for each pod if a queue admits them, since it does so one by one.
func (c *Cluster) replicasOf(w *owner, load *workload.Workload) (all []*podSet) {
	given := load.PodSets[0]
	t := c.templateOf(w.namespace, &given.Template)
	meta := &metav1.ObjectMeta{Labels: labels.Merge(t.Labels, load.Labels), Annotations: t.Annotations}
	if c.localQueueOf(w.namespace, meta.Labels) == "" {
		s := c.newSet(w, given.Name, t, meta)
		s.parallelism = given.Count
		return []*podSet{s}
	}
	for i := range given.Count {
		all = append(all, c.newSet(w, fmt.Sprint(given.Name, "-", i), t, meta))
	}
	return all
}

// newSet has one pod, for ever. meta has the labels that may submit it to a queue.
func (c *Cluster) newSet(w *owner, name string, t *template, meta *metav1.ObjectMeta) *podSet {
	s := &podSet{turn: turn{serial: c.next()}, owner: w, name: name, template: t, parallelism: 1, completions: -1}
	if c.localQueueOf(w.namespace, meta.Labels) != "" {
		s.queued = &metav1.ObjectMeta{
			Namespace: w.namespace.Name, Labels: meta.Labels, Annotations: meta.Annotations,
			CreationTimestamp: metav1.NewTime(c.Now()),
		}
	}
	return s
}

// replaceSets resizes the sets that stay as they are otherwise. Any other's pods are all made anew.
func (c *Cluster) replaceSets(w *owner, wanted []*podSet) {
	present := map[string]*podSet{}
	for _, s := range w.sets {
		present[s.name] = s
	}
	var added []*podSet
	for i, s := range wanted {
		old := present[s.name]
		if old == nil || !equality.Semantic.DeepEqual(old.template.PodTemplateSpec, s.template.PodTemplateSpec) ||
			(old.queued == nil) != (s.queued == nil) || (s.queued != nil && old.parallelism != s.parallelism) {
			added = append(added, s)
			continue
		}
		delete(present, s.name)
		old.parallelism, old.completions, old.suspended, wanted[i] = s.parallelism, s.completions, s.suspended, old
		c.shrink(old)
	}
	for _, s := range w.sets {
		if present[s.name] == s {
			c.dropSet(s)
		}
	}
	w.sets = wanted
	c.startSets(added)
	c.endIfComplete(w)
}

func (c *Cluster) startSets(added []*podSet) {
	c.submitToQueues(added)
	for _, s := range added {
		c.reconcile(s)
	}
}

func (c *Cluster) endIfComplete(w *owner) {
	hasWork := func(s *podSet) bool { return s.wanted() > 0 || (s.succeeded == 0 && s.completions != 0) }
	if w.job != nil && !w.isOver && !slices.ContainsFunc(w.sets, hasWork) {
		c.endJob(w, false)
	}
}

// applyPod gives a pod that is in no queue its one try at admission.
func (c *Cluster) applyPod(w *owner, load *workload.Workload) {
	w.sets, w.keepsPods = c.replicasOf(w, load), true
	s, job := w.sets[0], recorder.JobChanged{LocalQueue: c.localQueueOf(w.namespace, load.Labels)}
	s.completions = 1
	k := c.classOf(s.template, nil)
	isRefused := s.queued == nil && !c.mayCreate(k)
	if isRefused {
		job.Refusal = k.refusal.Error()
	}
	if pods.CanEnd(k.pod.Spec.RestartPolicy) {
		c.submit(w, job)
	}
	switch {
	case isRefused:
		w.isOver, w.refusal = true, k.refusal.Error()
		c.waitsChanged.add(w)
	case s.queued == nil:
		c.enqueuePod(c.newPod(s, k))
	default:
		c.startSets(w.sets)
	}
}
