package controllers

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/trace"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// SubmitReplayed creates one job of a trace. meta has the replay's labels, and the job's namespace must exist.
func (m *Manager) SubmitReplayed(r *replay.Replay, job *trace.Job, meta *metav1.ObjectMeta) {
	podSets := replay.PodSets(job)
	kind := replay.Kind(podSets)
	w := m.newOwner(Key{kind.Group, kind.Name, job.Namespace, job.Name}, "Job")
	m.recordSubmission(w, meta.Labels, recorder.JobChanged{Replayed: true})
	if r.Gang && job.Pods > 1 {
		w.gang = &gangState{}
	}
	for i, podSet := range podSets {
		if len(podSets) > 1 {
			meta = meta.DeepCopy()
			kueue.JoinPodGroup(meta, meta.Labels, job.Name, strconv.Itoa(i), len(podSets))
		}
		var template *state.Template
		if m.config.LabelJobPods {
			// Each pod set is a Job of its own.
			labelled := workload.WithJobLabels(*r.Template(podSet.Shape), fmt.Sprint(job.Name, "-", i))
			template = m.state.NewTemplate(w.namespace, &labelled)
		} else {
			key := templateKey{namespace: w.namespace, replay: r, shape: podSet.Shape}
			template = m.sharedTemplate(key, func() *corev1.PodTemplateSpec { return r.Template(podSet.Shape) })
		}
		s := m.newSet(w, job.Name, template, meta)
		s.parallelism, s.completions = podSet.Count, podSet.Count
		if r.Gang {
			s.Priority = job.Priority
		}
		s.annotations = r.Annotations(job, template.Annotations)
		w.sets = append(w.sets, s)
	}
	m.startSets(w.sets)
}
