package clusterquota

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/quotaguard"
)

// admittedFor is how long an object counts without being seen. A later admission
// step may have refused it, and then it never will be.
const admittedFor = 5 * time.Second

// Resources lists what Review must be called for.
func (c *Controller) Resources() []string { return slices.Sorted(maps.Keys(c.kinds)) }

// Review is the validating webhook.
func (c *Controller) Review(ctx context.Context, request *admissionv1.AdmissionRequest) ([]byte, error) {
	quotas, err := c.directory.ClusterQuotasOf(ctx, request.Namespace)
	if err != nil || len(quotas) == 0 {
		return nil, err
	}
	kind := c.kinds[request.Resource.Resource]
	item := kind.newItem()
	if err := json.Unmarshal(request.Object.Raw, item); err != nil {
		return nil, err
	}

	c.admitting.Lock()
	defer c.admitting.Unlock()
	for i := range quotas {
		if err := c.check(kind, &quotas[i], item); err != nil {
			return nil, err
		}
	}
	if !ptr.Deref(request.DryRun, false) {
		kind.admitted[item.GetUID()] = admitted{item, time.Now()}
	}
	return nil, nil
}

// check answers in the words of Kubernetes' own quota admission.
func (c *Controller) check(kind *counted, q *quotaguard.Quota, item object) error {
	if !kind.matches(q.Spec, item) {
		return nil
	}
	keys := kind.keys(q.Spec)
	if err := kind.Constraints(keys, item); err != nil {
		return fmt.Errorf("failed quota: %s: %w", q.Object.Name, err)
	}
	namespaces := c.directory.Latest().Covered(q)
	var present []object
	for _, namespace := range namespaces {
		present = append(present, kind.cached(namespace)...)
	}
	for _, o := range present {
		delete(kind.admitted, o.GetUID())
	}
	for uid, a := range kind.admitted {
		if time.Since(a.at) > admittedFor {
			delete(kind.admitted, uid)
		} else if slices.Contains(namespaces, a.GetNamespace()) {
			present = append(present, a.object)
		}
	}

	requested, used := kind.usage(q.Spec, item), kind.usage(q.Spec, present...)
	slices.Sort(keys)
	for _, key := range keys {
		request, before, hard := requested[key], used[key], q.Spec.Hard[key]
		after := before.DeepCopy()
		if after.Add(request); !request.IsZero() && after.Cmp(hard) > 0 {
			return fmt.Errorf("exceeded quota: %s, requested: %s=%s, used: %[2]s=%[4]s, limited: %[2]s=%[5]s", q.Object.Name, key, &request, &before, &hard)
		}
	}
	return nil
}
