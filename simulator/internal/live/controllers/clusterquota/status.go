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

// Workspace is the kind of KubeSphere's tenants.
var Workspace = platforms.Kind{
	Group: "tenant.kubesphere.io", Name: "Workspace", Plural: "workspaces", Versions: []string{"v1beta1", "v1alpha1"},
}

const (
	kubeSphere     = "quota.kubesphere.io"
	workspaceLabel = "kubesphere.io/workspace"
)

// quotaStatus is the status of a cluster quota: its total usage, and that of each namespace.
type quotaStatus struct {
	Total      corev1.ResourceQuotaStatus `json:"total"`
	Namespaces []namespaceStatus          `json:"namespaces"`
}

// namespaceStatus is one namespace's usage. KubeSphere has the figures inline, and OpenShift has them under status.
type namespaceStatus struct {
	Namespace string `json:"namespace"`
	corev1.ResourceQuotaStatus
	Status *corev1.ResourceQuotaStatus `json:"status,omitempty"`
}

// statusDelay batches the pods of a burst into one write of the status.
const statusDelay = 400 * time.Millisecond

// Setup adds the controller that writes the status of one kind of cluster quota.
func (c *Controller) Setup(kind platforms.Kind) error {
	keysOf := func(keep func(*quotaguard.Quota) bool) (keys []reconcile.Request) {
		for _, q := range c.quotaLister.Latest().Quotas {
			if q.Object.GroupVersionKind() == kind.GroupVersionKind() && keep(&q) {
				keys = append(keys, framework.RequestFor(q.Object.Name))
			}
		}
		return keys
	}
	all := func() []reconcile.Request { return keysOf(func(*quotaguard.Quota) bool { return true }) }
	covering := framework.Batched(statusDelay, func(object client.Object) []reconcile.Request {
		namespace := c.quotaLister.Latest().Namespaces[object.GetNamespace()]
		return keysOf(func(q *quotaguard.Quota) bool { return namespace != nil && q.Selects(namespace) })
	})

	// Changes of the quota itself are delayed too, because each write of its status is such a change.
	itself := framework.Batched(statusDelay, func(object client.Object) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor(object.GetName())}
	})
	builder := c.env.Controller(kind.DefinitionName()).Watches(kind.New(), itself).
		WatchesRawSource(c.quotaLister.Changes(func(_, _ *quotalister.Listing) []reconcile.Request { return all() }))
	for _, counted := range c.kinds {
		builder.Watches(counted.item, covering)
	}
	if kind.Group == kubeSphere && c.env.Serves(Workspace) {
		builder.Watches(Workspace.New(), framework.Batched(0, func(client.Object) []reconcile.Request { return all() }))
	}
	return builder.Complete(framework.CustomReconciler(c.env, kind, c.sync))
}

// sync updates the status and the owner of one quota.
func (c *Controller) sync(ctx context.Context, object *unstructured.Unstructured, _ *struct{}) error {
	listing := c.quotaLister.Latest()
	i := slices.IndexFunc(listing.Quotas, func(q quotaguard.Quota) bool { return q.Object.UID == object.GetUID() })
	if i < 0 {
		return nil // the next listing will have it
	}
	status, err := c.computeStatus(ctx, &listing.Quotas[i], listing.NamespacesOf(&listing.Quotas[i]))
	if err != nil {
		return err
	}
	return errors.Join(c.adopt(ctx, object), framework.SetStatus(ctx, c.env, object, status))
}

// Used computes a quota's total usage from the cache, for kinds whose status does not have it. If the cache cannot be
// read, the result is incomplete or nil.
func (c *Controller) Used(ctx context.Context, q *quotaguard.Quota) corev1.ResourceList {
	s, _ := c.computeStatus(ctx, q, c.quotaLister.Latest().NamespacesOf(q))
	return s.Total.Used
}

// UsedIn computes what the pods, Services and volume claims of one namespace use of a quota.
func (c *Controller) UsedIn(
	ctx context.Context, from client.Reader, q *quotaguard.Quota, namespace string,
) (corev1.ResourceList, error) {
	used := corev1.ResourceList{}
	for _, counted := range c.kinds {
		if len(counted.Keys(q.Spec)) == 0 {
			continue
		}
		objects, err := counted.list(ctx, from, namespace)
		if err != nil {
			return nil, err
		}
		maps.Copy(used, admission.QuotaUsage(counted.QuotaEvaluator, q, objects...))
	}
	return used, nil
}

// computeStatus adds up what the given namespaces use of a quota, in the status format of the quota's platform.
func (c *Controller) computeStatus(
	ctx context.Context, q *quotaguard.Quota, namespaces []string,
) (quotaStatus, error) {
	s := quotaStatus{Total: corev1.ResourceQuotaStatus{Hard: q.Spec.Hard}, Namespaces: []namespaceStatus{}}
	for _, namespace := range namespaces {
		used, err := c.UsedIn(ctx, c.env.Client, q, namespace)
		if err != nil {
			return s, err
		}
		own := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: used}
		s.Total.Used = quota.Add(s.Total.Used, own.Used)
		if q.Object.GroupVersionKind().Group == kubeSphere {
			s.Namespaces = append(s.Namespaces, namespaceStatus{Namespace: namespace, ResourceQuotaStatus: own})
		} else {
			s.Namespaces = append(s.Namespaces, namespaceStatus{Namespace: namespace, Status: &own})
		}
	}
	return s, nil
}

// adopt makes the Workspace that a KubeSphere quota's label names the quota's owner, if that Workspace exists.
func (c *Controller) adopt(ctx context.Context, object *unstructured.Unstructured) error {
	name := object.GetLabels()[workspaceLabel]
	owner := metav1.GetControllerOf(object)
	if object.GroupVersionKind().Group != kubeSphere || name == "" || (owner != nil && owner.Name == name) {
		return nil
	}
	workspace := Workspace.New()
	err := c.env.Client.Get(ctx, client.ObjectKey{Name: name}, workspace)
	if meta.IsNoMatchError(err) {
		return nil
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	object.SetOwnerReferences(framework.OwnedBy(workspace))
	return c.env.Client.Update(ctx, object)
}
