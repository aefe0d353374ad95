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

// admittedFor is how long an admitted object counts while the cache does not show it.
// A later admission step may have refused it, and then it never appears.
const admittedFor = 5 * time.Second

// Resources lists what Handle must be called for.
func (c *Controller) Resources() []string { return slices.Sorted(maps.Keys(c.kinds)) }

// Handle is the validating webhook.
func (c *Controller) Handle(ctx context.Context, request webhook.Request) webhook.Response {
	if err := c.admit(ctx, request); err != nil {
		return webhook.Denied(err.Error())
	}
	return webhook.Allowed("")
}

func (c *Controller) admit(ctx context.Context, request webhook.Request) error {
	quotas, err := c.directory.ClusterQuotasOf(ctx, request.Namespace)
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
		kind.admitted[item.GetUID()] = admitted{item, c.env.Clock.Now()}
	}
	return nil
}

func (c *Controller) check(ctx context.Context, kind *counted, q *quotaguard.Quota, item client.Object) error {
	if !kind.Covers(q.Spec, item) {
		return nil
	}
	if err := kind.CheckComplete(q, item); err != nil {
		return err
	}
	namespaces := c.directory.Latest().Covered(q)
	present, err := kind.list(ctx, c.env.Client, namespaces...)
	if err != nil {
		return err
	}
	for _, o := range present {
		delete(kind.admitted, o.GetUID())
	}
	for uid, a := range kind.admitted {
		if c.env.Clock.Since(a.at) > admittedFor {
			delete(kind.admitted, uid)
		} else if slices.Contains(namespaces, a.GetNamespace()) {
			present = append(present, a.Object)
		}
	}

	requested, used := admission.QuotaUsage(kind.QuotaEvaluator, q, item), admission.QuotaUsage(kind.QuotaEvaluator, q, present...)
	return admission.CheckQuota(q, kind.Keys(q.Spec), requested, used)
}
