// Package framework holds what the platforms' controllers share, on top of controller-runtime.
package framework

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Env is a controller's surroundings.
type Env struct {
	Manager manager.Manager
	// Client reads Kubernetes' own kinds from the cache, and custom kinds from the API server.
	Client client.Client
	Clock  clock.PassiveClock
	// BadInput tells the user of an error in an object, and Warn of anything else. Both drop repeats.
	BadInput, Warn func(string)
	// Mine reports whether an object may be touched, from its namespace and its labels.
	Mine func(namespace string, labels map[string]string) bool
	// Marks are the labels that make an object the run's.
	Marks map[string]string
}

// NewManager returns a manager that opens no port and elects no leader.
func NewManager(config *rest.Config) (manager.Manager, error) {
	ctrllog.SetLogger(klog.NewKlogr())
	config = rest.CopyConfig(config)
	config.ContentType = "" // custom kinds have no protobuf form, and controller-runtime picks it for the others
	return manager.New(config, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		// One process may play several runs.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
		Cache: ctrlcache.Options{
			DefaultTransform: ctrlcache.TransformStripManagedFields(),
			ByObject: map[client.Object]ctrlcache.ByObject{
				&corev1.Event{}: {Field: fields.OneTermEqualSelector("reason", "FailedCreate")},
			},
		},
	})
}

// Controller returns a builder for a controller that retries at least every second, since it often waits for quota.
func (e Env) Controller(name string) *ctrlbuilder.Builder {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, time.Second)
	return ctrlbuilder.ControllerManagedBy(e.Manager).Named(name).WithOptions(controller.Options{RateLimiter: limiter})
}

// Serves reports whether the cluster knows a custom kind.
func (e Env) Serves(kind platforms.Kind) bool {
	_, err := e.Client.RESTMapper().RESTMapping(kind.GroupVersionKind().GroupKind(), kind.Versions[0])
	return err == nil
}

// Manages reports whether an object is the run's and is not being deleted.
func (e Env) Manages(object client.Object) bool {
	return object.GetDeletionTimestamp() == nil && e.Mine(object.GetNamespace(), object.GetLabels())
}

// Mark makes an object the run's.
func (e Env) Mark(meta metav1.Object) { meta.SetLabels(labels.Merge(meta.GetLabels(), e.Marks)) }

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Batched enqueues what keysOf returns after a delay, so that a burst of events is one reconcile.
func Batched(delay time.Duration, keysOf func(client.Object) []reconcile.Request) handler.EventHandler {
	enqueue := func(object client.Object, queue Queue) {
		for _, key := range keysOf(object) {
			queue.AddAfter(key, delay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, queue Queue) { enqueue(e.Object, queue) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue Queue) { enqueue(e.ObjectNew, queue) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue Queue) { enqueue(e.Object, queue) },
	}
}

// Key names an object that has no namespace.
func Key(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

// IsRace reports whether an error comes from acting on a stale read. The user need not be warned of it.
func IsRace(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}

// ErrTaken is for a child whose name another object has.
var ErrTaken = errors.New("an object that it does not own has the name that it needs")

// OwnedBy makes an object's controller the only owner of another.
func OwnedBy(owner *unstructured.Unstructured) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// SameOwner reports whether an object that exists has the controller of the one that is wanted.
func SameOwner(present, wanted metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(present)
	return owner != nil && owner.UID == metav1.GetControllerOfNoCopy(wanted).UID
}
