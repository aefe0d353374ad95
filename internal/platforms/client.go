package platforms

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// Client lists and watches a kind, in the first of its versions that the cluster serves.
type Client struct {
	Kind    Kind
	Dynamic dynamic.Interface
	// Namespace is empty for all namespaces.
	Namespace string
}

// List lists the kind's objects. It fails with NotFound if the kind is not installed.
func (c Client) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return firstServed(c, func(client dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return client.List(ctx, options)
	})
}

// Watch watches the kind's objects. It fails with NotFound if the kind is not installed.
func (c Client) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	return firstServed(c, func(client dynamic.ResourceInterface) (apiwatch.Interface, error) {
		return client.Watch(ctx, options)
	})
}

// firstServed tries a call with each version of the kind in order, and returns the first result that is not NotFound,
// or else the last.
func firstServed[T any](c Client, call func(dynamic.ResourceInterface) (T, error)) (answer T, err error) {
	for _, version := range c.Kind.Versions {
		resource := c.Kind.Resource().GroupResource().WithVersion(version)
		answer, err = call(c.Dynamic.Resource(resource).Namespace(c.Namespace))
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return answer, err
}

// Convert decodes an object that a Client has returned into its Go type. Like Decode, it leaves any error in Err.
func Convert(object *unstructured.Unstructured, into Resource) {
	data, _ := object.MarshalJSON() // it came from JSON
	Decode(data, into)
}
