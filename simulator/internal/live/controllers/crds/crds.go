// Package crds installs minimal CRDs for the platforms' kinds. They preserve unknown fields, so that users' files apply
// unchanged.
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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Definitions is the resource of CRDs themselves.
var Definitions = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Sources lists the custom kinds of every quota source.
func Sources() (kinds []platforms.Kind) {
	for _, kind := range source.Kinds() {
		if !scheme.Scheme.IsGroupRegistered(kind.Group) {
			kinds = append(kinds, kind.Kind)
		}
	}
	return kinds
}

// ClusterQuotas lists the kinds of cluster quota whose controllers write the usage into the status.
func ClusterQuotas() (kinds []platforms.Kind) {
	for _, kind := range source.Kinds() {
		if kind.IsClusterQuota {
			kinds = append(kinds, kind.Kind)
		}
	}
	return kinds
}

// Install creates the CRDs that the cluster lacks, with the given labels, and waits until they are served. It returns
// the kinds that it has installed.
func Install(
	ctx context.Context, config *rest.Config, labels map[string]string, kinds ...platforms.Kind,
) (installed []platforms.Kind, err error) {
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
		err := cluster.Create(ctx, definition(kind, labels))
		switch {
		case err == nil:
			installed = append(installed, kind)
		case !apierrors.IsAlreadyExists(err):
			return installed, fmt.Errorf("cannot define %s: %w", kind.DefinitionName(), err)
		}
	}
	for _, kind := range installed {
		served := func(ctx context.Context) (bool, error) { return isServed(ctx, kind, cluster) }
		if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, served); err != nil {
			return installed, fmt.Errorf("%s is not served: %w", kind.DefinitionName(), err)
		}
	}
	return installed, nil
}

// isServed reports whether a kind's CRD is established and its objects can be listed.
func isServed(ctx context.Context, k platforms.Kind, cluster client.Reader) (bool, error) {
	// A successful list is not enough, because a CRD that has just been deleted can still answer in the new one's
	// place.
	var crd apiextensionsv1.CustomResourceDefinition
	if err := cluster.Get(ctx, client.ObjectKey{Name: k.DefinitionName()}, &crd); err != nil {
		return false, err
	}
	return apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) &&
		cluster.List(ctx, k.NewList(), client.Limit(1)) == nil, nil
}

// definition returns a schemaless CRD that serves all of a kind's versions, and stores the first.
func definition(k platforms.Kind, labels map[string]string) *apiextensionsv1.CustomResourceDefinition {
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
