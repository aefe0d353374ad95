package offline

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
)

const (
	maxPods = 2_000_000
	// maxTrials bounds the parallel trials of one Katib Experiment.
	maxTrials = 10_000
)

// podSources is all that the files have which is a pod or stands for pods.
type podSources struct {
	// existing holds the pods of a dump that need no admission, and existingInQueues those of them that Kueue has
	// admitted.
	existing         []*quotaguard.Pod
	existingInQueues []admittedPod
	// priorityClasses holds the WorkloadPriorityClass that each workload of a dump names, by its UID.
	priorityClasses map[types.UID]string
	// finished counts, by namespace, the pods that have succeeded or failed.
	finished map[string]int
	// proposed holds the pods that admission or Kueue has yet to see.
	proposed []replicas

	reader quotaguard.PodReader
	// hasPods is set if the files have any Pod. firstRunning names the first workload whose pods they should have.
	hasPods      bool
	firstRunning string
}

// replicas is one pod, or several that differ only in name.
type replicas struct {
	// kind and owner name the object that they come from, and place is its file and line.
	kind, owner, place string
	pod                *corev1.Pod
	// The pods are numbered from first.
	first, count int
	// claimTemplates gives each pod its own volume claims.
	claimTemplates []corev1.PersistentVolumeClaim
	// submission is nil if Kueue would never manage them.
	submission *submission
	// exists is set for a pod of a dump, which has been through the API server's admission.
	exists bool
}

// submission is how pods would be submitted to Kueue, if their labels or a default LocalQueue say so.
type submission struct {
	meta metav1.ObjectMeta
	// template is that of a workload which Kueue judges before its pods exist. It is nil if Kueue judges the pods.
	template *corev1.PodTemplateSpec
	// oneByOne is set if Kueue admits each pod by itself.
	oneByOne bool
	// suspended is set for a job that only Kueue would start.
	suspended bool
}

// hasPodsInDump reports whether a workload comes from a cluster where its pods exist, so that it stands for no new
// ones. A suspended job has none, even if it has a status; for a CronJob, Suspended is only its job template's.
// A Job that a custom workload controls is counted with its owner.
func hasPodsInDump(o *manifest.Object, w *workload.Workload) bool {
	return workload.IsPartOfCustomWorkload(w) || (o.HasStatus() && (!w.Suspended || o.Kind == "CronJob"))
}

// noteRunningWorkload remembers a workload's priority, which its pods do not show. It also remembers the first workload
// whose pods the files should have, for a warning if they have none.
func (p *podSources) noteRunningWorkload(o *manifest.Object, w *workload.Workload) {
	if class := w.Labels[kueue.PriorityClassLabel]; class != "" && w.UID != "" {
		if p.priorityClasses == nil {
			p.priorityClasses = map[types.UID]string{}
		}
		p.priorityClasses[w.UID] = class
	}
	if w.PodCount() > 0 && p.firstRunning == "" {
		p.firstRunning = o.Location() + ": " + o.String()
	}
}

// addWorkload proposes the pods that a workload's controller would create.
func (p *podSources) addWorkload(o *manifest.Object, w *workload.Workload) error {
	// This only bounds the number of pod sets. The pods are counted when they are created.
	if len(p.proposed)+len(w.PodSets) > maxPods {
		return o.Errorf("spec", "takes the files past %d pods, which is the limit", maxPods)
	}
	if w.Kind.HasReplicas {
		set := w.PodSets[0]
		meta := metav1.ObjectMeta{Namespace: o.Namespace, Labels: labels.Merge(set.Template.Labels, w.Labels)}
		delete(meta.Labels, kueue.PodGroupLabel)
		pods := replicasOf(o, set)
		pods.submission = &submission{meta: meta, oneByOne: w.Kind.AdmittedPerPod}
		if !w.Kind.AdmittedPerPod {
			pods.submission.template = set.Template.DeepCopy()
		}
		p.proposed = append(p.proposed, pods)
		return nil
	}
	for i, job := range w.Jobs() {
		set := w.PodSets[i]
		set.Template = workload.WithJobLabels(job.Spec.Template, job.Name)
		pods := replicasOf(o, set)
		pods.pod.CreationTimestamp = job.CreationTimestamp
		pods.submission = &submission{
			meta: job.ObjectMeta, template: job.Spec.Template.DeepCopy(), suspended: w.Suspended,
		}
		p.proposed = append(p.proposed, pods)
	}
	return nil
}

func replicasOf(o *manifest.Object, set workload.PodSet) replicas {
	pod := &corev1.Pod{Spec: set.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: o.Namespace, Name: set.Name, Labels: set.Template.Labels, Annotations: set.Template.Annotations,
	}}
	return replicas{
		kind: o.Kind, owner: o.Name, place: o.Location(), pod: pod, count: set.Count, claimTemplates: set.Claims,
	}
}

// addExperiment proposes the pods that a Katib Experiment has while all of its parallel trials run.
// One that has a status has its pods in the dump.
func (p *podSources) addExperiment(o *manifest.Object, e *katib.Experiment, report *Diagnostics) error {
	if o.HasStatus() {
		return nil
	}
	for i := range min(e.Parallel(), maxTrials) {
		trial, err := trialWorkload(e, i)
		if err != nil && i == 0 {
			report.warnf("%s: %s would run no trial: %v", o.Location(), o, err)
			return nil
		}
		if err != nil {
			report.warnf("%s: %s would run only %d of its parallel trials: %v", o.Location(), o, i, err)
			return nil
		}
		if i == 0 {
			suggestion := workload.PodSet{
				Name: e.SuggestionName(), Count: 1, Template: e.SuggestionDeployment().Spec.Template,
			}
			p.proposed = append(p.proposed, replicasOf(o, suggestion))
		}
		if err := p.addWorkload(o, trial); err != nil {
			return err
		}
	}
	return nil
}

func trialWorkload(e *katib.Experiment, index int) (*workload.Workload, error) {
	assignments, err := e.Draw(index)
	if err != nil {
		return nil, err
	}
	run, err := e.Trial(fmt.Sprintf("%s-%d", e.Name, index), assignments)
	if err != nil {
		return nil, err
	}
	return run.Workload()
}

// addPod takes a Pod of a dump as it is, and proposes one that is a manifest or that waits for Kueue.
func (p *podSources) addPod(o *manifest.Object, pod *corev1.Pod) error {
	p.hasPods = true
	if podutil.IsPodTerminal(pod) {
		p.finished[pod.Namespace]++
		return nil
	}
	hasStatus := !reflect.ValueOf(pod.Status).IsZero()
	isFromCluster := pod.UID != "" || (pod.Spec.NodeName != "" && hasStatus)
	awaitsKueue := queues.AwaitsKueue(&pod.Spec)
	if isFromCluster && !awaitsKueue {
		coredefaults.SetDefaults_Pod(pod)
		if pod.Spec.NodeName == "" && !hasStatus {
			markUnschedulable(pod)
		}
		p.existingInQueues = appendIfAdmitted(p.existingInQueues, pod)
		read, _ := p.reader.Read(pod) // it has not finished
		p.existing = append(p.existing, read)
		return nil
	}
	single := replicas{kind: o.Kind, owner: o.Name, place: o.Location(), pod: pod, count: 1}
	single.exists = isFromCluster || hasStatus
	isPastKueue := single.exists || pod.Spec.NodeName != "" || pod.Labels[queues.ClusterQueueLabel] != ""
	if awaitsKueue || !isPastKueue {
		single.submission = &submission{meta: pod.ObjectMeta}
	}
	p.proposed = append(p.proposed, single)
	return nil
}

// markUnschedulable gives a pod the condition that makes cluster-autoscaler look at it.
func markUnschedulable(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
}
