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

// Workload is a ReplicaSet, ReplicationController, StatefulSet or Job that has fewer pods than it wants.
type Workload struct {
	// Object is the cache's, and must not be changed.
	Object client.Object
	Kind   string
	// Missing is how many pods it lacks.
	Missing int
	// Refusal is the API server's latest error for creating one of its pods. It is cleared when the workload has all
	// its pods.
	Refusal string
}

// Finder finds blocked workloads in a cache, and remembers why their pods were rejected.
type Finder struct {
	cache    ctrlcache.Cache
	refusals sync.Map // types.UID to string
}

// NewFinder returns a Finder. The cache must hold only the Events with the reason FailedCreate.
func NewFinder(objects ctrlcache.Cache) *Finder { return &Finder{cache: objects} }

// WatchEvents starts to collect refusals from Events, which are the only place where a Job reports a rejected pod. Call
// it once.
func (f *Finder) WatchEvents(ctx context.Context) error {
	events, err := f.cache.GetInformer(ctx, &corev1.Event{})
	if err != nil {
		return err
	}
	note := func(object any) {
		event := object.(*corev1.Event)
		f.refusals.Store(event.InvolvedObject.UID, event.Message)
	}
	// A repeated refusal updates the count of the existing Event.
	_, err = events.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: note, UpdateFunc: func(_, object any) { note(object) },
	})
	return err
}

// List returns the workloads that lack pods, in one namespace or, with "", in all.
func (f *Finder) List(ctx context.Context, namespace string) (lacking []Workload, _ error) {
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
			refusal := f.refusal(object.GetUID())
			lacking = append(lacking, Workload{Object: object, Kind: kind, Missing: int(missing), Refusal: refusal})
		} else {
			f.refusals.Delete(object.GetUID())
		}
	}
	for _, set := range replicaSets.Items {
		// A ReplicaSet also has the refusal in a condition, which under load arrives before the Event.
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
	return lacking, nil
}

// missingPods returns how many more pods a Job should have active. It is not positive if the Job lacks none.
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
	// Without completions, a Job creates no more pods once one has succeeded.
	if ptr.Deref(job.Spec.Suspend, false) || (job.Spec.Completions == nil && succeeded > 0) {
		return 0
	}
	wanted := workload.PodsAtOnce(&job.Spec)
	if job.Spec.Completions != nil {
		wanted = min(wanted, *job.Spec.Completions-succeeded)
	}
	return wanted - job.Status.Active
}

// refusal returns the latest refusal of a workload's pod, or "".
func (f *Finder) refusal(uid types.UID) string {
	message, _ := f.refusals.Load(uid)
	text, _ := message.(string)
	return text
}
