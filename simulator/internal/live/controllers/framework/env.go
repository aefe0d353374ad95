// Package framework holds the helpers that the simulated controllers share, on top of controller-runtime.
package framework

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// Env holds the dependencies that every simulated controller has.
type Env struct {
	Manager manager.Manager
	// Client reads Kubernetes' own kinds from the cache, and custom kinds from the API server.
	Client client.Client
	Clock  clock.PassiveClock
	// BadInput tells the user of an error in an object, and Warn of anything else. Both drop repeats.
	BadInput, Warn func(string)
	// Record takes an event for the report.
	Record func(recorder.Event)
	// BelongsToRun reports whether a controller may touch an object, from its namespace and labels.
	BelongsToRun func(namespace string, labels map[string]string) bool
	// RunLabels are the labels that mark an object as the run's. There are none in an embedded cluster.
	RunLabels map[string]string
}

// NewManager returns a manager that opens no port and elects no leader.
func NewManager(config *rest.Config) (manager.Manager, error) {
	log.SetLogger(klog.NewKlogr())
	config = rest.CopyConfig(config)
	config.ContentType = "" // custom kinds have no protobuf form, and controller-runtime picks it for the others
	return manager.New(config, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		// One process may simulate several runs, whose controllers have the same names.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Event{}: {Field: fields.OneTermEqualSelector("reason", "FailedCreate")},
			},
		},
	})
}

// Controller returns a builder for a controller that retries at least every second, since it often waits for quota.
func (e Env) Controller(name string) *builder.Builder {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, time.Second)
	return builder.ControllerManagedBy(e.Manager).Named(name).WithOptions(controller.Options{RateLimiter: limiter})
}

// Serves reports whether the cluster knows a custom kind.
func (e Env) Serves(kind platforms.Kind) bool {
	_, err := e.Client.RESTMapper().RESTMapping(kind.GroupVersionKind().GroupKind(), kind.Versions[0])
	return err == nil
}

// Manages reports whether an object is the run's and is not being deleted.
func (e Env) Manages(object client.Object) bool {
	return object.GetDeletionTimestamp() == nil && e.BelongsToRun(object.GetNamespace(), object.GetLabels())
}

// AddRunLabels labels an object as the run's.
func (e Env) AddRunLabels(meta metav1.Object) {
	meta.SetLabels(labels.Merge(meta.GetLabels(), e.RunLabels))
}

// Touch annotates an object with the current time, so that the controllers which watch it sync it again.
func (e Env) Touch(ctx context.Context, object client.Object) error {
	now := e.Clock.Now().Format(time.RFC3339Nano)
	body := fmt.Appendf(nil, `{"metadata":{"annotations":{"quotamark/nudged":%q}}}`, now)
	return e.Client.Patch(ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, body))
}

// IsRace reports whether an error comes from acting on a stale read. The user need not be warned of it.
func IsRace(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}
