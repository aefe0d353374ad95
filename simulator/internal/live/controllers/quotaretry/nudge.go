// Package quotaretry touches blocked workloads after a quota changes, or its use falls. Their
// controllers do not watch quotas, and a ReplicaSet's backoff reaches 1,000 s.
package quotaretry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	quotalib "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/simulator/internal/live/controllers/blocked"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// A namespace's workloads are touched at once, after firstDelay, and then at doubling intervals up to
// lastDelay. Admission goes by its own cache of a quota's status, and nothing tells when that has caught up.
const (
	firstDelay = 400 * time.Millisecond
	lastDelay  = 32 * firstDelay
)

type controller struct {
	env       framework.Env
	workloads *blocked.Finder

	mu sync.Mutex
	// changed holds when each namespace's quotas last changed.
	changed map[string]time.Time
}

// Setup adds the controller, which is keyed by namespace.
func Setup(env framework.Env, quotas *quotalister.Directory, workloads *blocked.Finder) error {
	c := &controller{env: env, workloads: workloads, changed: map[string]time.Time{}}
	onFall := handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue framework.Queue) {
		if hasMoreRoom(e.ObjectOld.(*corev1.ResourceQuota), e.ObjectNew.(*corev1.ResourceQuota)) {
			retry(queue, e.ObjectNew.GetNamespace())
		}
	}}
	// The status of a cluster quota says nothing of when its webhook will let a pod in.
	freed := func(pod client.Object, queue framework.Queue) {
		retry(queue, quotas.Latest().Sharing(pod.GetNamespace())...)
	}
	onEnd := handler.Funcs{
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue framework.Queue) { freed(e.Object, queue) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue framework.Queue) {
			if pods.IsFinished(e.ObjectNew.(*corev1.Pod)) {
				freed(e.ObjectNew, queue)
			}
		},
	}
	return env.Controller("nudge").WatchesRawSource(quotas.Changes(c.noteChanges)).
		Watches(&corev1.ResourceQuota{}, onFall).Watches(&corev1.Pod{}, onEnd).Complete(c)
}

// retry gathers a burst of pods that end, and gives admission's cache a moment.
func retry(queue framework.Queue, namespaces ...string) {
	for _, namespace := range namespaces {
		queue.AddAfter(framework.Key(namespace), firstDelay)
	}
}

func hasMoreRoom(before, after *corev1.ResourceQuota) bool {
	room := quotalib.Subtract(after.Status.Hard, after.Status.Used)
	isNoMore, _ := quotalib.LessThanOrEqual(room, quotalib.Subtract(before.Status.Hard, before.Status.Used))
	return !isNoMore
}

func (c *controller) noteChanges(before, after *quotalister.Listing) (keys []reconcile.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := limitsByNamespace(after)
	for namespace, limits := range limitsByNamespace(before) {
		if !equality.Semantic.DeepEqual(limits, now[namespace]) {
			c.changed[namespace] = c.env.Clock.Now()
			keys = append(keys, framework.Key(namespace))
		}
	}
	return keys
}

func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := c.touch(ctx, request.Name); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot touch a blocked workload")
	}
	return reconcile.Result{RequeueAfter: c.nextDelay(request.Name)}, nil
}

// nextDelay is 0 once the last touch is done.
func (c *controller) nextDelay(namespace string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if age := c.env.Clock.Since(c.changed[namespace]); age < lastDelay {
		return max(age, firstDelay)
	}
	delete(c.changed, namespace)
	return 0
}

type specs map[corev1.ObjectReference]corev1.ResourceQuotaSpec

func limitsByNamespace(listing *quotalister.Listing) map[string]specs {
	limits := map[string]specs{}
	for i := range listing.Quotas {
		quota := &listing.Quotas[i]
		for _, namespace := range listing.Covered(quota) {
			if limits[namespace] == nil {
				limits[namespace] = specs{}
			}
			limits[namespace][quota.Object] = quota.Spec
		}
	}
	return limits
}

func (c *controller) touch(ctx context.Context, namespace string) error {
	short, errs := c.workloads.Short(ctx, namespace)
	now := c.env.Clock.Now().Format(time.RFC3339Nano)
	body := fmt.Appendf(nil, `{"metadata":{"annotations":{"quotamark/nudged":%q}}}`, now)
	patch := client.RawPatch(types.MergePatchType, body)
	// The oldest gets the first chance.
	slices.SortStableFunc(short, func(a, b blocked.Workload) int {
		return cmp.Or(a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time),
			strings.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	for _, workload := range short {
		if c.env.Manages(workload.Object) {
			err := c.env.Client.Patch(ctx, workload.Object.DeepCopyObject().(client.Object), patch)
			errs = errors.Join(errs, client.IgnoreNotFound(err))
		}
	}
	return errs
}
