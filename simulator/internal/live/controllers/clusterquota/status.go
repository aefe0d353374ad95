package clusterquota

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
)

// Workspace is KubeSphere's tenant.
var Workspace = platforms.Kind{
	Group: "tenant.kubesphere.io", Name: "Workspace", Plural: "workspaces", Versions: []string{"v1beta1", "v1alpha1"},
}

const (
	kubeSphere     = "quota.kubesphere.io"
	workspaceLabel = "kubesphere.io/workspace"
)

type status struct {
	Total      corev1.ResourceQuotaStatus `json:"total"`
	Namespaces []namespaceStatus          `json:"namespaces"`
}

// namespaceStatus has its figures inline for KubeSphere, and under status for OpenShift.
type namespaceStatus struct {
	Namespace string `json:"namespace"`
	corev1.ResourceQuotaStatus
	Status *corev1.ResourceQuotaStatus `json:"status,omitempty"`
}

// statusDelay gathers the pods of a burst into one write of the status.
const statusDelay = 400 * time.Millisecond

// Setup adds the controller that keeps the status of one kind of quota.
func (c *Controller) Setup(kind platforms.Kind) error {
	keysOf := func(keep func(*quotaguard.Quota) bool) (keys []reconcile.Request) {
		for _, q := range c.directory.Latest().Quotas {
			if q.Object.GroupVersionKind() == kind.GroupVersionKind() && keep(&q) {
				keys = append(keys, framework.Key(q.Object.Name))
			}
		}
		return keys
	}
	all := func() []reconcile.Request { return keysOf(func(*quotaguard.Quota) bool { return true }) }
	covering := framework.Batched(statusDelay, func(object client.Object) []reconcile.Request {
		namespace := c.directory.Latest().Namespaces[object.GetNamespace()]
		return keysOf(func(q *quotaguard.Quota) bool { return namespace != nil && q.Selects(namespace) })
	})

	// Its own write of the status is such an event too.
	itself := framework.Batched(statusDelay, func(object client.Object) []reconcile.Request {
		return []reconcile.Request{framework.Key(object.GetName())}
	})
	builder := c.env.Controller(kind.DefinitionName()).Watches(kind.New(), itself).
		WatchesRawSource(c.directory.Changes(func(_, _ *quotalister.Listing) []reconcile.Request { return all() }))
	for _, counted := range c.kinds {
		builder.Watches(counted.item, covering)
	}
	if kind.Group == kubeSphere && c.env.Serves(Workspace) {
		builder.Watches(Workspace.New(), framework.Batched(0, func(client.Object) []reconcile.Request { return all() }))
	}
	return builder.Complete(framework.Custom(c.env, kind, c.sync))
}

func (c *Controller) sync(ctx context.Context, object *unstructured.Unstructured, _ *struct{}) error {
	listing := c.directory.Latest()
	i := slices.IndexFunc(listing.Quotas, func(q quotaguard.Quota) bool { return q.Object.UID == object.GetUID() })
	if i < 0 {
		return nil // the next listing will have it
	}
	status, err := c.status(ctx, &listing.Quotas[i], listing.Covered(&listing.Quotas[i]))
	if err != nil {
		return err
	}
	return errors.Join(c.adopt(ctx, object), framework.SetStatus(ctx, c.env, object, status))
}

// Used is for a quota whose own status does not say. It is nil if the cache cannot be read.
func (c *Controller) Used(ctx context.Context, q *quotaguard.Quota) corev1.ResourceList {
	s, _ := c.status(ctx, q, c.directory.Latest().Covered(q))
	return s.Total.Used
}

func (c *Controller) status(ctx context.Context, q *quotaguard.Quota, namespaces []string) (status, error) {
	s := status{Total: corev1.ResourceQuotaStatus{Hard: q.Spec.Hard}, Namespaces: []namespaceStatus{}}
	for _, namespace := range namespaces {
		own := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: corev1.ResourceList{}}
		for _, counted := range c.kinds {
			objects, err := counted.list(ctx, c.env.Client, namespace)
			if err != nil {
				return s, err
			}
			maps.Copy(own.Used, admission.QuotaUsage(counted.QuotaEvaluator, q, objects...))
		}
		s.Total.Used = quota.Add(s.Total.Used, own.Used)
		if q.Object.GroupVersionKind().Group == kubeSphere {
			s.Namespaces = append(s.Namespaces, namespaceStatus{Namespace: namespace, ResourceQuotaStatus: own})
		} else {
			s.Namespaces = append(s.Namespaces, namespaceStatus{Namespace: namespace, Status: &own})
		}
	}
	return s, nil
}

// adopt gives a KubeSphere quota to the Workspace that its label names, if that exists.
func (c *Controller) adopt(ctx context.Context, object *unstructured.Unstructured) error {
	name, owner := object.GetLabels()[workspaceLabel], metav1.GetControllerOf(object)
	if object.GroupVersionKind().Group != kubeSphere || name == "" || (owner != nil && owner.Name == name) {
		return nil
	}
	workspace := Workspace.New()
	if err := c.env.Client.Get(ctx, client.ObjectKey{Name: name}, workspace); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return client.IgnoreNotFound(err)
	}
	object.SetOwnerReferences(framework.OwnedBy(workspace))
	return c.env.Client.Update(ctx, object)
}
