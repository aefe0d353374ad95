package plan

import (
	"cmp"
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
)

const maxPods = 2_000_000

// proposal is a pod, or a template that stands for several.
type proposal struct {
	// kind and owner name the object that it comes from, and place where that is.
	kind, owner, place string
	pod                *corev1.Pod
	// first numbers the first of its pods.
	first, count int
	// claims holds the templates of each pod's own volume claims.
	claims []corev1.PersistentVolumeClaim
	// submission is nil if Kueue would leave it alone in any case.
	submission *submission
	// exists is set for a pod that has been through admission.
	exists bool
}

// addWorkload skips one that has a status, since its pods are in the dump too. A suspended one has none.
func (w *world) addWorkload(o *manifest.Object) error {
	load, err := o.Workload()
	if err != nil {
		return err
	}
	if workload.IsStandIn(load) || (o.HasStatus() && (!load.Suspended || o.Kind == "CronJob")) {
		if load.Pods() > 0 {
			w.observed = cmp.Or(w.observed, o.Place()+": "+o.String())
		}
		return nil
	}
	if o.Kind == "Deployment" {
		deployment := &appsv1.Deployment{ObjectMeta: load.ObjectMeta}
		deployment.Spec.Template = load.PodSets[0].Template
		w.deployments = append(w.deployments, deployment)
	}
	return w.proposeAll(o, load)
}

func (w *world) proposeAll(o *manifest.Object, load *workload.Workload) error {
	if len(w.workloads)+len(load.PodSets) > maxPods {
		return o.Errorf("spec", "takes the files past %d pods, which is the limit", maxPods)
	}
	if load.Kind.OneByOne {
		set := load.PodSets[0]
		own := metav1.ObjectMeta{Namespace: o.Namespace, Labels: labels.Merge(set.Template.Labels, load.Labels)}
		delete(own.Labels, kueue.PodGroupLabel)
		w.propose(o, set).submission = &submission{meta: own, oneByOne: true}
		return nil
	}
	for i, job := range load.Jobs() {
		set := load.PodSets[i]
		set.Template = jobTemplate(job)
		proposed := w.propose(o, set)
		proposed.pod.CreationTimestamp = job.CreationTimestamp
		proposed.submission = &submission{meta: job.ObjectMeta, suspended: load.Suspended}
	}
	return nil
}

// propose returns the new proposal, which may be changed until the next is added.
func (w *world) propose(o *manifest.Object, set workload.PodSet) *proposal {
	pod := &corev1.Pod{Spec: set.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: o.Namespace, Name: set.Name, Labels: set.Template.Labels, Annotations: set.Template.Annotations,
	}}
	w.workloads = append(w.workloads, proposal{
		kind: o.Kind, owner: o.Name, place: o.Place(), pod: pod, count: set.Count, claims: set.Claims,
	})
	return &w.workloads[len(w.workloads)-1]
}

func isZero[T any](status T) bool { return reflect.ValueOf(status).IsZero() }

func (w *world) addPod(o *manifest.Object, pod *corev1.Pod) error {
	w.hasPods = true
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		w.snapshot.FinishedPods[pod.Namespace]++
		return nil
	}
	admitted := pod.UID != "" || (pod.Spec.NodeName != "" && !isZero(pod.Status))
	if isGated := queues.AwaitsKueue(&pod.Spec); isGated || !admitted {
		load := proposal{kind: o.Kind, owner: o.Name, place: o.Place(), pod: pod, count: 1}
		load.exists = admitted || !isZero(pod.Status)
		if isGated || (!load.exists && pod.Spec.NodeName+pod.Labels[queues.ClusterQueueLabel] == "") {
			load.submission = &submission{meta: pod.ObjectMeta}
		}
		w.workloads = append(w.workloads, load)
		return nil
	}
	coredefaults.SetDefaults_Pod(pod)
	if pod.Spec.NodeName == "" && isZero(pod.Status) {
		markUnschedulable(pod)
	}
	w.noteAdmitted(pod)
	read, _ := w.pods.Read(pod) // it has not finished
	w.snapshot.Pods = append(w.snapshot.Pods, read)
	return nil
}

func markUnschedulable(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
}

func (w *world) admitWorkloads() error {
	if w.observed != "" && !w.hasPods {
		w.warnf("%s has a status, so it stands for no new pod, and the files have no pods; "+
			"add them, or remove the status of each workload", w.observed)
	}
	var admitted []proposal
	pods := len(w.snapshot.Pods)
	for _, load := range w.workloads {
		isIdle := load.submission != nil && load.submission.suspended && len(w.snapshot.Queues.All()) == 0
		if isIdle && load.submission.meta.Labels[queues.QueueLabel] == "" {
			continue
		}
		if pods += load.count; pods > maxPods {
			return fmt.Errorf("%s: %s %s takes the files past %d pods, which is the limit",
				load.place, load.kind, load.pod.Name, maxPods)
		}
		if w.applyDefaults(load) {
			admitted = append(admitted, load)
		}
	}
	for _, load := range w.playKueue(admitted) {
		w.addReplicas(load)
	}
	return nil
}

// applyDefaults reports whether the API server would take a workload's pods.
func (w *world) applyDefaults(load proposal) bool {
	pod := load.pod
	if pod.CreationTimestamp.IsZero() {
		pod.CreationTimestamp.Time = w.snapshot.Now
	}
	if load.exists {
		w.admission.SetPriority(&pod.Spec)
		coredefaults.SetDefaults_Pod(pod)
	} else {
		result := w.admission.Admit(pod)
		if err := result.Invalid; err != nil {
			w.warnf("%s: %s %s would be rejected at admission, and is not counted: %v",
				load.place, load.kind, pod.Name, err)
			return false
		}
		for _, class := range result.MissingClasses {
			lost := map[string]string{admission.PriorityClass: "priority", admission.RuntimeClass: "overhead"}
			w.warnf("%s: %s %s: the files have no %s %s, so its %s is taken as 0",
				load.place, load.kind, pod.Name, class.Kind, class.Name, lost[class.Kind])
		}
		markUnschedulable(pod)
	}
	if load.kind == "Pod" && load.submission == nil {
		w.noteAdmitted(pod)
	}
	return true
}

func (w *world) addReplicas(load proposal) {
	read, _ := w.pods.Read(load.pod) // it has not finished
	for i := range load.count {
		name := load.pod.Name
		if load.kind != "Pod" {
			name = fmt.Sprintf("%s-%d", name, load.first+i)
		}
		if len(load.claims) > 0 {
			pod, err := w.withOwnClaims(load, name)
			if err != nil {
				w.noteUnborn(load, load.owner, load.count-i, quotaguard.RejectedAtAdmission, err.Error())
				return
			}
			read, _ = w.pods.Read(pod)
		}
		replica := *read
		replica.Name, replica.Proposed = name, !load.exists
		w.snapshot.Pods = append(w.snapshot.Pods, &replica)
	}
}

// noteUnborn adds to the last row, if that is about the same workload and cause.
func (w *world) noteUnborn(load proposal, name string, count int, reason quotaguard.Reason, why string) {
	if load.kind != "Pod" {
		name = load.kind + " " + name
	}
	row := display.Waiting{Namespace: load.pod.Namespace, Pod: name, Reason: reason, Detail: why}
	if last := len(w.unborn) - 1; last >= 0 {
		if row.Count = w.unborn[last].Count; w.unborn[last] == row {
			w.unborn[last].Count += count
			return
		}
	}
	row.Count = count
	w.unborn = append(w.unborn, row)
}
