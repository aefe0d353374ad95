package clusterquota

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
)

// Workspace is KubeSphere's tenant.
var Workspace = crds.Kind{Group: "tenant.kubesphere.io", Name: "Workspace", Plural: "workspaces", Versions: []string{"v1beta1", "v1alpha1"}}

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

// Sync brings every quota of one kind up to date.
func (c *Controller) Sync(ctx context.Context, kind crds.Kind) error {
	listing := c.directory.Latest()
	return control.Each(ctx, c.env, kind.Resource(), func(object *unstructured.Unstructured, _ *struct{}) error {
		i := slices.IndexFunc(listing.Quotas, func(q quotaguard.Quota) bool { return q.Object.UID == object.GetUID() })
		if i < 0 {
			return nil // the next listing will have it
		}
		q := &listing.Quotas[i]
		return errors.Join(c.adopt(ctx, kind, object), control.SetStatus(ctx, c.env, kind.Resource(), object, c.status(kind, q, listing.Covered(q))))
	})
}

func (c *Controller) status(kind crds.Kind, q *quotaguard.Quota, namespaces []string) status {
	s := status{Total: corev1.ResourceQuotaStatus{Hard: q.Spec.Hard}, Namespaces: []namespaceStatus{}}
	for _, namespace := range namespaces {
		own := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: corev1.ResourceList{}}
		for _, counted := range c.kinds {
			maps.Copy(own.Used, counted.usage(q.Spec, counted.cached(namespace)...))
		}
		s.Total.Used = quota.Add(s.Total.Used, own.Used)
		if kind.Group == kubeSphere {
			s.Namespaces = append(s.Namespaces, namespaceStatus{Namespace: namespace, ResourceQuotaStatus: own})
		} else {
			s.Namespaces = append(s.Namespaces, namespaceStatus{Namespace: namespace, Status: &own})
		}
	}
	return s
}

// adopt gives a KubeSphere quota to the Workspace that its label names, if that exists.
func (c *Controller) adopt(ctx context.Context, kind crds.Kind, object *unstructured.Unstructured) error {
	name := object.GetLabels()[workspaceLabel]
	if owner := metav1.GetControllerOf(object); kind.Group != kubeSphere || name == "" || (owner != nil && owner.Name == name) {
		return nil
	}
	workspace, err := c.env.Dynamic.Resource(Workspace.Resource()).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		object.SetOwnerReferences(control.OwnedBy(workspace))
		_, err = c.env.Dynamic.Resource(kind.Resource()).Update(ctx, object, metav1.UpdateOptions{})
	}
	return control.Benign(err)
}
