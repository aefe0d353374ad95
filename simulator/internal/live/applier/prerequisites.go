package applier

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quotamark/quotamark/internal/manifest"
)

// ensurePrerequisites creates the namespace and the service accounts that an object refers to, if they are missing.
func (a *Applier) ensurePrerequisites(ctx context.Context, object *unstructured.Unstructured) error {
	namespace := object.GetNamespace()
	if err := a.ensureExists(ctx, &manifest.Object{Name: namespace}, "Namespace", "namespaces"); err != nil {
		return err
	}
	for _, pod := range manifest.PodTemplates(object.Object) {
		name, _, _ := unstructured.NestedString(pod, "spec", "serviceAccountName")
		legacy, _, _ := unstructured.NestedString(pod, "spec", "serviceAccount")
		// Kubernetes creates the default service account too, but perhaps after the first pod.
		account := &manifest.Object{Namespace: namespace, Name: cmp.Or(name, legacy, "default")}
		if err := a.ensureExists(ctx, account, "ServiceAccount", "serviceaccounts"); err != nil {
			return err
		}
	}
	return nil
}

// ensureExists creates an empty core object of the kind, with o's namespace and name, unless it exists. It reports the
// creation, except for the name "default", which Kubernetes would have created anyway.
func (a *Applier) ensureExists(ctx context.Context, o *manifest.Object, kind, resource string) error {
	o.GroupVersionKind = corev1.SchemeGroupVersion.WithKind(kind)
	if a.present.Has(o.String()) {
		return nil
	}
	client := a.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(o.Namespace)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(o.GroupVersionKind)
	object.SetName(o.Name)
	object.SetLabels(a.Scope.Labels())
	a.Scope.Track(client, o.Name)
	_, err := client.Create(ctx, object, metav1.CreateOptions{})
	switch {
	case err == nil && o.Name != "default":
		a.Created(o.String())
	case err != nil && !apierrors.IsAlreadyExists(err):
		return err
	}
	a.present.Insert(o.String())
	return nil
}
