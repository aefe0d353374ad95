// Package blocked finds the workloads that have fewer pods than they want.
package blocked

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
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
	var all workload.Controllers
	for _, list := range []client.ObjectList{
		&all.ReplicaSets, &all.ReplicationControllers, &all.StatefulSets, &all.Jobs,
	} {
		if err := f.cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	for _, short := range all.Shortfalls() {
		uid := short.Object.GetUID()
		if short.Missing <= 0 {
			f.refusals.Delete(uid)
			continue
		}
		// Under load, a refusal in the status arrives before its Event.
		if short.Refusal != "" {
			f.refusals.Store(uid, short.Refusal)
		}
		lacking = append(lacking, Workload{short.Object.(client.Object), short.Kind, short.Missing, f.refusal(uid)})
	}
	return lacking, nil
}

// refusal returns the latest refusal of a workload's pod, or "".
func (f *Finder) refusal(uid types.UID) string {
	message, _ := f.refusals.Load(uid)
	text, _ := message.(string)
	return text
}
