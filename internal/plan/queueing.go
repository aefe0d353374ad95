package plan

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/quotaguard"
)

// submission is how a workload would be submitted to Kueue, if its labels or a default queue say so.
type submission struct {
	meta metav1.ObjectMeta
	// oneByOne is set if each pod is admitted alone.
	oneByOne bool
	// suspended is set for a job that only Kueue would start.
	suspended bool
}

// queuedPod is a pod that Kueue has admitted already.
type queuedPod struct {
	namespace, node string
	submission      queues.Submission
	claims          []dra.Ref
	queues.PodUsage
}

func (w *world) noteAdmitted(pod *corev1.Pod) {
	by := queues.SubmissionOf(pod)
	if by.ClusterQueue+by.LocalQueue != "" {
		admitted := queuedPod{pod.Namespace, pod.Spec.NodeName, by, dra.RefsOf(pod), kueue.UsageOf(&pod.Spec)}
		w.queuedPods = append(w.queuedPods, admitted)
	}
}

func (w *world) queueUsage(admission *kueue.Admission) queues.Usage {
	nodeLabels := map[string]labels.Set{}
	for _, node := range w.snapshot.Nodes {
		nodeLabels[node.Name] = node.Labels
	}
	usage := queues.Usage{}
	for _, pod := range w.queuedPods {
		pod.NodeLabels = nodeLabels[pod.node]
		pod.Requests.Add(admission.Claimed(pod.namespace, pod.claims), 1)
		for _, q := range w.snapshot.Queues.Covering(pod.namespace, pod.submission) {
			usage.Charge(q, pod.PodUsage)
		}
	}
	return usage
}

// playKueue returns the workloads that start. It notes the others as waiting.
func (w *world) playKueue(loads []proposal) (started []proposal) {
	objects := kueue.Collect(w.limits)
	hasKueue := len(objects.ClusterQueues)+len(objects.LocalQueues) > 0
	admission := kueue.NewAdmission(objects, w.snapshot.Queues, w.snapshot.Namespaces, w.snapshot.Devices)

	var members []kueue.Member
	var submitted []proposal
	for _, load := range loads {
		s := load.submission
		isQueued := s != nil && admission.LocalQueueOf(load.pod.Namespace, s.meta.Labels) != ""
		if !isQueued || !hasKueue {
			if s == nil || !s.suspended {
				started = append(started, load)
			}
			continue
		}
		s.meta.CreationTimestamp = load.pod.CreationTimestamp
		for _, part := range load.parts() {
			members = append(members, kueue.Member{Meta: &s.meta, Spec: &part.pod.Spec, Count: part.count})
			submitted = append(submitted, part)
		}
	}
	if len(members) == 0 {
		return started
	}
	for i, outcome := range admission.Decide(w.queueUsage(admission), members) {
		load := submitted[i]
		if outcome.Queue == nil {
			w.noteQueued(load, outcome.Why)
			continue
		}
		load.pod = load.pod.DeepCopy()
		outcome.ApplyTo(&load.pod.ObjectMeta, &load.pod.Spec)
		markUnschedulable(load.pod)
		started = append(started, load)
	}
	return started
}

// parts splits a workload into what Kueue admits together.
func (load proposal) parts() (parts []proposal) {
	if !load.submission.oneByOne && load.count > 0 {
		return []proposal{load}
	}
	for i := range load.count {
		part := load
		part.first, part.count = i, 1
		parts = append(parts, part)
	}
	return parts
}

func (w *world) noteQueued(load proposal, why string) {
	name := load.pod.Name
	if load.kind != "Pod" {
		name = cmp.Or(load.submission.meta.Labels[kueue.PodGroupLabel], name)
	}
	rows := len(w.unborn)
	w.noteUnborn(load, name, load.count, quotaguard.Queued, why)
	// A queue or a class that the files lack is a mistake in them, and not just a wait.
	if len(w.unborn) > rows && strings.HasPrefix(why, "metadata.") {
		w.warnf("%s: %s %s: %s", load.place, load.kind, load.owner, why)
	}
}
