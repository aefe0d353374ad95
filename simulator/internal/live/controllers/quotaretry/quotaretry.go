// Package quotaretry makes blocked workloads retry their pods after a quota changes or its usage falls, by writing an
// annotation on them. Their controllers do not watch quotas, and a ReplicaSet's backoff reaches 1,000 s.
package quotaretry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/simulator/internal/live/controllers/blocked"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
)

// After a quota changes, the namespace's workloads are touched at once, after firstDelay, and then at doubling
// intervals up to lastDelay. Admission reads its own cache of a quota's status, and nothing tells when that has caught
// up.
const (
	firstDelay = 400 * time.Millisecond
	lastDelay  = 32 * firstDelay
)

type controller struct {
	env       framework.Env
	workloads *blocked.Finder
	// onlyReplayed leaves the workloads of manifests to their own backoff.
	onlyReplayed bool

	mu sync.Mutex
	// changed holds when each namespace's quotas last changed.
	changed map[string]time.Time
}

// Setup adds the controller, which is keyed by namespace. With onlyReplayed, it touches only the jobs of traces.
func Setup(env framework.Env, quotas *quotalister.Lister, workloads *blocked.Finder, onlyReplayed bool) error {
	c := &controller{env: env, workloads: workloads, onlyReplayed: onlyReplayed, changed: map[string]time.Time{}}
	onQuotaUpdate := handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue framework.Queue) {
		if hasMoreRoom(e.ObjectOld.(*corev1.ResourceQuota), e.ObjectNew.(*corev1.ResourceQuota)) {
			retry(queue, e.ObjectNew.GetNamespace())
		}
	}}
	// A cluster quota's status does not show when its webhook will admit a pod, so watch for pods that end instead.
	freed := func(pod client.Object, queue framework.Queue) {
		retry(queue, quotas.Latest().NamespacesSharingQuota(pod.GetNamespace())...)
	}
	onPodEnd := handler.Funcs{
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue framework.Queue) { freed(e.Object, queue) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue framework.Queue) {
			if podutil.IsPodTerminal(e.ObjectNew.(*corev1.Pod)) {
				freed(e.ObjectNew, queue)
			}
		},
	}
	return env.Controller("quotaretry").WatchesRawSource(quotas.Changes(c.recordChanges)).
		Watches(&corev1.ResourceQuota{}, onQuotaUpdate).Watches(&corev1.Pod{}, onPodEnd).Complete(c)
}

// retry enqueues namespaces after firstDelay, which batches a burst of pods that end and lets admission's cache catch
// up.
func retry(queue framework.Queue, namespaces ...string) {
	for _, namespace := range namespaces {
		queue.AddAfter(framework.RequestFor(namespace), firstDelay)
	}
}

// hasMoreRoom reports whether an update of a quota's status leaves more of any resource available.
func hasMoreRoom(before, after *corev1.ResourceQuota) bool {
	room := quotav1.Subtract(after.Status.Hard, after.Status.Used)
	isNoMore, _ := quotav1.LessThanOrEqual(room, quotav1.Subtract(before.Status.Hard, before.Status.Used))
	return !isNoMore
}

// recordChanges records the time for each namespace whose quotas have changed or been removed, and returns the requests
// for them. A namespace's first quota unblocks nothing, and is ignored.
func (c *controller) recordChanges(before, after *quotalister.Listing) (keys []reconcile.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := limitsByNamespace(after)
	for namespace, limits := range limitsByNamespace(before) {
		if !equality.Semantic.DeepEqual(limits, now[namespace]) {
			c.changed[namespace] = c.env.Clock.Now()
			keys = append(keys, framework.RequestFor(namespace))
		}
	}
	return keys
}

// Reconcile touches one namespace's blocked workloads, and requeues it until the retries are over.
func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := c.touch(ctx, request.Name); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot touch a blocked workload")
	}
	return reconcile.Result{RequeueAfter: c.nextDelay(request.Name)}, nil
}

// nextDelay returns how long to wait before touching a namespace again, or 0 once the retries are over.
func (c *controller) nextDelay(namespace string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if age := c.env.Clock.Since(c.changed[namespace]); age < lastDelay {
		return max(age, firstDelay)
	}
	delete(c.changed, namespace)
	return 0
}

// quotaSpecs holds the specs of a namespace's quotas, by quota.
type quotaSpecs map[corev1.ObjectReference]corev1.ResourceQuotaSpec

// limitsByNamespace returns the specs of the quotas that cover each namespace.
func limitsByNamespace(listing *quotalister.Listing) map[string]quotaSpecs {
	limits := map[string]quotaSpecs{}
	for i := range listing.Quotas {
		quota := &listing.Quotas[i]
		for _, namespace := range listing.NamespacesOf(quota) {
			if limits[namespace] == nil {
				limits[namespace] = quotaSpecs{}
			}
			limits[namespace][quota.Object] = quota.Spec
		}
	}
	return limits
}

// touch annotates a namespace's blocked workloads with the current time, so that their controllers sync them.
func (c *controller) touch(ctx context.Context, namespace string) error {
	lacking, errs := c.workloads.List(ctx, namespace)
	// The oldest workload gets the first chance at the freed quota.
	slices.SortStableFunc(lacking, func(a, b blocked.Workload) int {
		return cmp.Or(a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time),
			strings.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	for _, workload := range lacking {
		if c.env.Manages(workload.Object) && (!c.onlyReplayed || workloads.IsReplayed(workload.Object)) {
			errs = errors.Join(errs, client.IgnoreNotFound(c.env.Touch(ctx, workload.Object)))
		}
	}
	return errs
}
