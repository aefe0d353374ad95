// Package crds installs minimal definitions of the platforms' kinds. They keep
// every field, so that users' files apply unchanged.
package crds

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/quotaguard/source"
)

// Definitions is the resource of CRDs themselves.
var Definitions = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Kind is a custom kind. The first version is the stored one.
type Kind struct {
	Group, Name, Plural string
	Versions            []string
	Namespaced          bool
}

// Resource is the kind's resource at its stored version.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Versions[0], Resource: k.Plural}
}

// GroupVersionKind is at the stored version too.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return k.Resource().GroupVersion().WithKind(k.Name)
}

// New returns an empty object of the kind.
func (k Kind) New() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.GroupVersionKind())
	return object
}

// NewList returns an empty list of the kind.
func (k Kind) NewList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(k.Resource().GroupVersion().WithKind(k.Name + "List"))
	return list
}

// DefinitionName is the name of the kind's CRD.
func (k Kind) DefinitionName() string { return k.Plural + "." + k.Group }

// ClusterQuotas are the kinds of cluster quota.
func ClusterQuotas() (kinds []Kind) {
	for _, quota := range source.ClusterKinds() {
		kinds = append(kinds, Kind{
			Group:    quota.Resource.Group,
			Name:     quota.Kind,
			Plural:   quota.Resource.Resource,
			Versions: []string{quota.Resource.Version},
		})
	}
	return kinds
}

// Install defines the kinds that the cluster lacks, waits until they are served,
// and returns them.
func Install(
	ctx context.Context, config *rest.Config, labels map[string]string, kinds ...Kind,
) (installed []Kind, err error) {
	types := runtime.NewScheme()
	if err := apiextensionsv1.AddToScheme(types); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeJSON
	cluster, err := client.New(config, client.Options{Scheme: types})
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		switch err := cluster.Create(ctx, kind.definition(labels)); {
		case err == nil:
			installed = append(installed, kind)
		case !apierrors.IsAlreadyExists(err):
			return installed, fmt.Errorf("cannot define %s: %w", kind.DefinitionName(), err)
		}
	}
	for _, kind := range installed {
		isServed := func(ctx context.Context) (bool, error) { return kind.isServed(ctx, cluster) }
		if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, isServed); err != nil {
			return installed, fmt.Errorf("%s is not served: %w", kind.DefinitionName(), err)
		}
	}
	return installed, nil
}

func (k Kind) isServed(ctx context.Context, cluster client.Reader) (bool, error) {
	// A definition that has just been removed can still answer in the new one's place.
	var crd apiextensionsv1.CustomResourceDefinition
	if err := cluster.Get(ctx, client.ObjectKey{Name: k.DefinitionName()}, &crd); err != nil {
		return false, err
	}
	return apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) &&
		cluster.List(ctx, k.NewList(), client.Limit(1)) == nil, nil
}

func (k Kind) definition(labels map[string]string) *apiextensionsv1.CustomResourceDefinition {
	spec := apiextensionsv1.CustomResourceDefinitionSpec{
		Group: k.Group,
		Names: apiextensionsv1.CustomResourceDefinitionNames{
			Kind: k.Name, Plural: k.Plural, Singular: strings.ToLower(k.Name),
		},
		Scope: apiextensionsv1.ClusterScoped,
	}
	if k.Namespaced {
		spec.Scope = apiextensionsv1.NamespaceScoped
	}
	for i, version := range k.Versions {
		spec.Versions = append(spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version, Served: true, Storage: i == 0,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)},
			},
			Subresources: &apiextensionsv1.CustomResourceSubresources{
				Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
			},
		})
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: k.DefinitionName(), Labels: labels},
		Spec:       spec,
	}
}
