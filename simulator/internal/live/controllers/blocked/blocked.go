// Package blocked finds the workloads that have fewer pods than they want.
package blocked

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/workload"
)

// Workload is a controller that is short of pods.
type Workload struct {
	// Object is the cache's, and must not be changed.
	Object  client.Object
	Kind    string
	Missing int
	// Refusal is the API server's last answer to a pod of it that was refused, since it last had all its pods.
	Refusal string
}

// Finder watches workloads.
type Finder struct {
	cache    ctrlcache.Cache
	refusals sync.Map // types.UID to string
}

// NewFinder takes a cache whose Events are only those with the reason FailedCreate.
func NewFinder(objects ctrlcache.Cache) *Finder { return &Finder{cache: objects} }

// WatchEvents must be called once, since a Job tells of a refused pod in nothing but an Event.
func (f *Finder) WatchEvents(ctx context.Context) error {
	events, err := f.cache.GetInformer(ctx, &corev1.Event{})
	if err != nil {
		return err
	}
	note := func(object any) {
		event := object.(*corev1.Event)
		f.refusals.Store(event.InvolvedObject.UID, event.Message)
	}
	// A refusal that comes again only counts its Event up.
	_, err = events.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: note, UpdateFunc: func(_, object any) { note(object) },
	})
	return err
}

// Short lists the workloads that lack pods, in one namespace or with "" in all.
func (f *Finder) Short(ctx context.Context, namespace string) (short []Workload, _ error) {
	var (
		replicaSets  appsv1.ReplicaSetList
		controllers  corev1.ReplicationControllerList
		statefulSets appsv1.StatefulSetList
		jobs         batchv1.JobList
	)
	for _, list := range []client.ObjectList{&replicaSets, &controllers, &statefulSets, &jobs} {
		if err := f.cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	add := func(kind string, object client.Object, missing int32) {
		if missing > 0 && object.GetDeletionTimestamp() == nil {
			short = append(short, Workload{object, kind, int(missing), f.refusal(object.GetUID())})
		} else {
			f.refusals.Delete(object.GetUID())
		}
	}
	for _, set := range replicaSets.Items {
		// Under load, Events come late.
		for _, condition := range set.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure {
				f.refusals.Store(set.UID, condition.Message)
			}
		}
		add("ReplicaSet", &set, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas)
	}
	for _, set := range controllers.Items {
		add("ReplicationController", &set, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas)
	}
	for _, set := range statefulSets.Items {
		add("StatefulSet", &set, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas)
	}
	for _, job := range jobs.Items {
		add("Job", &job, missingPods(&job))
	}
	return short, nil
}

func missingPods(job *batchv1.Job) int32 {
	for _, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			return 0 // ended, ending or suspended
		}
	}
	succeeded := job.Status.Succeeded
	if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
		succeeded += int32(len(uncounted.Succeeded))
	}
	// Without completions, a Job makes no more pods once one has succeeded.
	if ptr.Deref(job.Spec.Suspend, false) || (job.Spec.Completions == nil && succeeded > 0) {
		return 0
	}
	wanted := workload.PodsAtOnce(&job.Spec)
	if job.Spec.Completions != nil {
		wanted = min(wanted, *job.Spec.Completions-succeeded)
	}
	return wanted - job.Status.Active
}

func (f *Finder) refusal(uid types.UID) string {
	message, _ := f.refusals.Load(uid)
	text, _ := message.(string)
	return text
}
