// Package quotarecount corrects a ResourceQuota whose usage counts objects that do not exist.
//
// Admission charges a quota before the object is stored, so a creation that then fails, or that the API server repeats
// under another generated name, stays charged. Kubernetes corrects that only when an object is deleted, or at its
// resync after 5 minutes. A shorter resync is no cure: it counts from a cache, which lags in a burst, and the low count
// then lets pods in beyond the quota.
package quotarecount

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// quietTime is how long a quota must not change before it is recounted. By then every creation that it was charged for
// has succeeded or failed.
const quietTime = 3 * time.Second

// Usage computes what one namespace's objects use of a quota. It leaves out the keys that it cannot count.
type Usage func(
	ctx context.Context, from client.Reader, quota *quotaguard.Quota, namespace string,
) (corev1.ResourceList, error)

type controller struct {
	env       framework.Env
	apiServer client.Reader
	usage     Usage
	// seen holds each quota's latest version. It needs no lock, because the controller has one worker.
	seen map[types.NamespacedName]version
}

// version is a resourceVersion, and the time at which it was first seen.
type version struct {
	resourceVersion string
	since           time.Time
}

// Setup adds the controller.
func Setup(env framework.Env, usage Usage) error {
	c := &controller{
		env: env, apiServer: env.Manager.GetAPIReader(), usage: usage, seen: map[types.NamespacedName]version{},
	}
	return env.Controller("quotarecount").For(&corev1.ResourceQuota{}).Complete(c)
}

// Reconcile waits until a quota has been quiet, and then lowers its usage to what the namespace's objects use.
func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	quota := &corev1.ResourceQuota{}
	if err := c.env.Client.Get(ctx, request.NamespacedName, quota); err != nil {
		delete(c.seen, request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if c.seen[request.NamespacedName].resourceVersion != quota.ResourceVersion {
		c.seen[request.NamespacedName] = version{quota.ResourceVersion, c.env.Clock.Now()}
	}
	if left := quietTime - c.env.Clock.Since(c.seen[request.NamespacedName].since); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	// The cache may lag, so it only decides whether asking the API server is worth it.
	if isLowered, err := c.lowerUsage(ctx, c.env.Client, quota.DeepCopy()); !isLowered {
		return reconcile.Result{}, err
	}
	if isLowered, err := c.lowerUsage(ctx, c.apiServer, quota); !isLowered {
		return reconcile.Result{}, err
	}
	// An admission since the quota was read makes this a conflict, and its update starts the wait again.
	err := c.env.Client.Status().Update(ctx, quota)
	if framework.IsRace(err) {
		err = nil
	}
	return reconcile.Result{}, err
}

// lowerUsage lowers each figure in quota's status that exceeds what the objects use, and reports whether there was any.
func (c *controller) lowerUsage(ctx context.Context, from client.Reader, quota *corev1.ResourceQuota) (bool, error) {
	used, err := c.usage(ctx, from, new(source.Core(quota)), quota.Namespace)
	if err != nil {
		return false, err
	}
	isLowered := false
	for key, actual := range used {
		if actual.Cmp(quota.Status.Used[key]) >= 0 {
			continue
		}
		if mayCount, err := c.mayCountDevices(ctx, quota.Namespace, key); err != nil {
			return false, err
		} else if !mayCount {
			quota.Status.Used[key] = actual
			isLowered = true
		}
	}
	return isLowered, nil
}

// mayCountDevices reports whether a key is for an extended resource, in a namespace with ResourceClaims. Kubernetes may
// charge the claims' devices to such a key too, which Usage does not.
func (c *controller) mayCountDevices(ctx context.Context, namespace string, key corev1.ResourceName) (bool, error) {
	if corehelper.IsNativeResource(key) || key == "count/pods" {
		return false, nil
	}
	var claims resourceapi.ResourceClaimList
	err := c.apiServer.List(ctx, &claims, client.InNamespace(namespace), client.Limit(1))
	return len(claims.Items) > 0, err
}
