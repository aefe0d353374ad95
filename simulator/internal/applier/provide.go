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

// provideFor creates the namespace and service accounts that an object takes for granted.
func (a *Applier) provideFor(ctx context.Context, object *unstructured.Unstructured) error {
	namespace := object.GetNamespace()
	if err := a.provide("Namespace "+namespace, true, func() error {
		_, err := a.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
		return err
	}); err != nil {
		return err
	}
	for _, spec := range podSpecs(object.Object) {
		name, _ := spec["serviceAccountName"].(string)
		legacy, _ := spec["serviceAccount"].(string)
		name = cmp.Or(name, legacy, "default")
		// The default one would come by itself, but perhaps after the first pod.
		if err := a.provide("ServiceAccount "+namespace+"/"+name, name != "default", func() error {
			_, err := a.Client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) provide(what string, note bool, create func() error) error {
	if a.present.Has(what) {
		return nil
	}
	switch err := create(); {
	case err == nil && note:
		a.Created(what)
	case err != nil && !apierrors.IsAlreadyExists(err):
		return err
	}
	a.present.Insert(what)
	return nil
}

// podSpecs finds the pod specs in an object of any kind, by their containers.
func podSpecs(fields map[string]any) (specs []map[string]any) {
	if _, ok := fields["containers"].([]any); ok {
		return []map[string]any{fields}
	}
	for _, value := range fields {
		if nested, ok := value.(map[string]any); ok {
			specs = append(specs, podSpecs(nested)...)
		}
	}
	return specs
}

// IsWorkload reports whether an object holds a pod or a template for one.
func IsWorkload(o *manifest.Object) bool {
	object, err := toApply(o, false)
	return err == nil && len(podSpecs(object.Object)) > 0
}
