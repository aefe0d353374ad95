// Package capsule simulates Capsule's controller: it lists each Tenant's namespaces in its status, and writes their
// ResourceQuotas.
package capsule

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// Kinds lists the kinds of Capsule that the controller reads.
var Kinds = []platforms.Kind{capsule.TenantKind, capsule.GlobalKind, capsule.PoolKind, capsule.ClaimKind}

// derivedLabel marks the ResourceQuotas that this controller has written, and so may delete.
const derivedLabel = "quotamark/derived"

// Controller reconciles all of Capsule's objects together. It is safe for concurrent use.
type Controller struct {
	env framework.Env
	// syncing serializes calls of Sync.
	syncing sync.Mutex
}

// Setup adds the controller.
func Setup(env framework.Env) (*Controller, error) {
	c := &Controller{env: env}
	anyChange := framework.Batched(200*time.Millisecond, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor("tenants")}
	})
	builder := env.Controller("capsule").
		Watches(&corev1.Namespace{}, anyChange).
		Watches(&corev1.ResourceQuota{}, anyChange)
	for _, kind := range Kinds {
		builder.Watches(kind.New(), anyChange)
	}
	return c, builder.Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, c.Sync(ctx, env.Manager.GetCache())
	}))
}

// Sync updates the derived ResourceQuotas and the Tenants' status, from the objects that reader returns.
func (c *Controller) Sync(ctx context.Context, reader client.Reader) error {
	c.syncing.Lock()
	defer c.syncing.Unlock()
	all, objectsErr := framework.ListSources(ctx, reader, Kinds...)
	namespaces, namespacesErr := framework.List[*corev1.Namespace](ctx, reader, &corev1.NamespaceList{})
	quotas, err := framework.List[*corev1.ResourceQuota](ctx, reader, &corev1.ResourceQuotaList{})
	if err := errors.Join(objectsErr, namespacesErr, err); err != nil {
		return err
	}
	namespaces = slices.DeleteFunc(namespaces, func(ns *corev1.Namespace) bool { return !c.env.Manages(ns) })
	slices.SortFunc(namespaces, func(a, b *corev1.Namespace) int { return strings.Compare(a.Name, b.Name) })
	present := map[client.ObjectKey]*corev1.ResourceQuota{}
	for _, quota := range quotas {
		present[client.ObjectKeyFromObject(quota)] = quota
	}

	objects := capsule.Collect(all)
	wanted, problems := objects.FixedQuotas(namespaces)
	for _, problem := range problems {
		c.env.BadInput(problem.Error())
	}
	for _, quota := range objects.Quotas() {
		if quota.Joint && quota.Err == nil {
			wanted = append(wanted, divide(quota, namespaces, present)...)
		}
	}
	errs := []error{c.write(ctx, wanted, present)}
	for _, tenant := range objects.Tenants {
		errs = append(errs, c.updateStatus(ctx, tenant, namespaces))
	}
	return errors.Join(errs...)
}

// divide returns a ResourceQuota for each namespace of a quota that they share. As in Capsule, each one's hard limit is
// the namespace's own usage plus all that remains of the shared quota.
func divide(
	joint capsule.Quota, namespaces []*corev1.Namespace, present map[client.ObjectKey]*corev1.ResourceQuota,
) (derived []*corev1.ResourceQuota) {
	usedBy := func(quota *corev1.ResourceQuota) corev1.ResourceList {
		return cmp.Or(present[client.ObjectKeyFromObject(quota)], quota).Status.Used
	}
	left := joint.Spec.Hard
	for _, ns := range namespaces {
		if joint.Selects(ns) {
			derived = append(derived, joint.ResourceQuotaIn(ns.Name))
			left = quotav1.SubtractWithNonNegativeResult(left, usedBy(derived[len(derived)-1]))
		}
	}
	for _, own := range derived {
		own.Spec.Hard = quotav1.Mask(quotav1.Add(left, usedBy(own)), quotav1.ResourceNames(joint.Spec.Hard))
	}
	return derived
}

// write creates or updates the wanted ResourceQuotas, and deletes the derived ones that are no longer wanted.
func (c *Controller) write(
	ctx context.Context, wanted []*corev1.ResourceQuota, present map[client.ObjectKey]*corev1.ResourceQuota,
) error {
	var errs []error
	unwanted := maps.Clone(present)
	for _, quota := range wanted {
		key := client.ObjectKeyFromObject(quota)
		delete(unwanted, key)
		metav1.SetMetaDataLabel(&quota.ObjectMeta, derivedLabel, "true")
		c.env.AddRunLabels(quota)
		old := present[key]
		switch {
		case old == nil:
			errs = append(errs, client.IgnoreAlreadyExists(c.env.Client.Create(ctx, quota)))
		case !equality.Semantic.DeepEqual(old.Spec, quota.Spec):
			changed := old.DeepCopy()
			changed.Spec = quota.Spec
			changed.Labels = labels.Merge(old.Labels, quota.Labels)
			errs = append(errs, c.env.Client.Patch(ctx, changed, client.MergeFrom(old)))
		}
	}
	for _, quota := range unwanted {
		if quota.Labels[derivedLabel] != "" && c.env.Manages(quota) {
			errs = append(errs, client.IgnoreNotFound(c.env.Client.Delete(ctx, quota)))
		}
	}
	return errors.Join(errs...)
}

// status holds the fields of a Tenant's status that the simulator writes.
type status struct {
	Size       int      `json:"size"`
	Namespaces []string `json:"namespaces"`
}

// updateStatus writes the namespaces that a Tenant selects into its status.
func (c *Controller) updateStatus(ctx context.Context, tenant *capsule.Tenant, namespaces []*corev1.Namespace) error {
	s := status{Namespaces: []string{}}
	for _, ns := range namespaces {
		if tenant.Selects(ns) {
			s.Size++
			s.Namespaces = append(s.Namespaces, ns.Name)
		}
	}
	object := capsule.TenantKind.New()
	if err := c.env.Manager.GetCache().Get(ctx, client.ObjectKey{Name: tenant.Name}, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !c.env.Manages(object) {
		return nil
	}
	return framework.SetStatus(ctx, c.env, object, s)
}
