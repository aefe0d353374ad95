// Package blocked finds the workloads that have fewer pods than they want.
package blocked

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
)

// Workload is a controller that is short of pods.
type Workload struct {
	Resource              schema.GroupVersionResource
	Kind, Namespace, Name string
	Labels                map[string]string
	Missing               int
	// Refusal is the API server's last answer to a pod of it that was refused, if any was.
	Refusal string
}

// Finder watches workloads.
type Finder struct {
	replicaSets, statefulSets, jobs cache.Store
	refusals                        sync.Map // types.UID to string
}

// NewFinder watches until ctx ends. The factory must be started before it is used.
func NewFinder(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) (*Finder, error) {
	f := &Finder{
		replicaSets:  factory.Apps().V1().ReplicaSets().Informer().GetStore(),
		statefulSets: factory.Apps().V1().StatefulSets().Informer().GetStore(),
		jobs:         factory.Batch().V1().Jobs().Informer().GetStore(),
	}
	// A Job tells of a refused pod in nothing but an Event.
	events := coreinformers.NewFilteredEventInformer(client, "", 0, nil, func(o *metav1.ListOptions) { o.FieldSelector = "reason=FailedCreate" })
	_, err := events.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		event := object.(*corev1.Event)
		f.refusals.Store(event.InvolvedObject.UID, event.Message)
	}})
	go events.RunWithContext(ctx)
	return f, err
}

// Short lists the workloads that lack pods.
func (f *Finder) Short() (short []Workload) {
	add := func(resource schema.GroupVersionResource, kind string, meta *metav1.ObjectMeta, missing int32) {
		if missing > 0 && meta.DeletionTimestamp == nil {
			short = append(short, Workload{resource, kind, meta.Namespace, meta.Name, meta.Labels, int(missing), f.refusal(meta.UID)})
		}
	}
	for _, object := range f.replicaSets.List() {
		set := object.(*appsv1.ReplicaSet)
		// Under load, Events come late.
		for _, condition := range set.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure {
				f.refusals.Store(set.UID, condition.Message)
			}
		}
		add(appsv1.SchemeGroupVersion.WithResource("replicasets"), "ReplicaSet", &set.ObjectMeta, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas)
	}
	for _, object := range f.statefulSets.List() {
		set := object.(*appsv1.StatefulSet)
		add(appsv1.SchemeGroupVersion.WithResource("statefulsets"), "StatefulSet", &set.ObjectMeta, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas)
	}
	for _, object := range f.jobs.List() {
		job := object.(*batchv1.Job)
		add(batchv1.SchemeGroupVersion.WithResource("jobs"), "Job", &job.ObjectMeta, missingPods(job))
	}
	return short
}

func missingPods(job *batchv1.Job) int32 {
	for _, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			return 0 // ended, ending or suspended
		}
	}
	wanted := manifest.PodsAtOnce(&job.Spec)
	if job.Spec.Completions != nil {
		wanted = min(wanted, *job.Spec.Completions-job.Status.Succeeded)
	}
	return wanted - job.Status.Active
}

func (f *Finder) refusal(uid types.UID) string {
	message, _ := f.refusals.Load(uid)
	text, _ := message.(string)
	return text
}
