package clusterquota

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/quotaguard"
)

// admittedTTL is how long an admitted object counts while the cache does not show it. A later admission step may have
// rejected it, and then it never appears.
const admittedTTL = 5 * time.Second

// Resources lists the resources that the webhook must be registered for.
func (c *Controller) Resources() []string { return slices.Sorted(maps.Keys(c.kinds)) }

// Handle is the validating webhook. It denies a new object that would exceed a cluster quota of its namespace.
func (c *Controller) Handle(ctx context.Context, request webhook.Request) webhook.Response {
	if err := c.admit(ctx, request); err != nil {
		return webhook.Denied(err.Error())
	}
	return webhook.Allowed("")
}

// admit checks a new object against each cluster quota of its namespace. If it fits them all, it counts from now on,
// unless the request is a dry run.
func (c *Controller) admit(ctx context.Context, request webhook.Request) error {
	quotas, err := c.quotaLister.ClusterQuotasOf(ctx, request.Namespace)
	if err != nil || len(quotas) == 0 {
		return err
	}
	kind := c.kinds[request.Resource.Resource]
	item := kind.newItem()
	if err := json.Unmarshal(request.Object.Raw, item); err != nil {
		return err
	}

	c.admitting.Lock()
	defer c.admitting.Unlock()
	for i := range quotas {
		if err := c.check(ctx, kind, &quotas[i], item); err != nil {
			return err
		}
	}
	if !ptr.Deref(request.DryRun, false) {
		kind.admitted[item.GetUID()] = admittedObject{Object: item, at: c.env.Clock.Now()}
	}
	return nil
}

// check fails if a quota applies to a new object, and the object lacks a required request or limit or does not fit. The
// caller must hold c.admitting.
func (c *Controller) check(ctx context.Context, kind *countedKind, q *quotaguard.Quota, item client.Object) error {
	if !kind.Covers(q.Spec, item) {
		return nil
	}
	if err := kind.CheckComplete(q, item); err != nil {
		return err
	}
	return c.checkFits(ctx, kind, q, c.quotaLister.Latest().NamespacesOf(q), item)
}

// checkFits fails if a new object exceeds a quota when added to the cached and the recently admitted objects of the
// quota's namespaces. It forgets admitted objects that have reached the cache or expired.
// The caller must hold c.admitting.
func (c *Controller) checkFits(
	ctx context.Context, kind *countedKind, q *quotaguard.Quota, namespaces []string, item client.Object,
) error {
	present, err := kind.list(ctx, c.env.Client, namespaces...)
	if err != nil {
		return err
	}
	for _, o := range present {
		delete(kind.admitted, o.GetUID())
	}
	for uid, a := range kind.admitted {
		if c.env.Clock.Since(a.at) > admittedTTL {
			delete(kind.admitted, uid)
		} else if slices.Contains(namespaces, a.GetNamespace()) {
			present = append(present, a.Object)
		}
	}

	requested := admission.QuotaUsage(kind.QuotaEvaluator, q, item)
	used := admission.QuotaUsage(kind.QuotaEvaluator, q, present...)
	return admission.CheckQuota(q, kind.Keys(q.Spec), requested, used)
}
