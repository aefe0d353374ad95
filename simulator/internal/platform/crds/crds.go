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
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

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

// DefinitionName is the name of the kind's CRD.
func (k Kind) DefinitionName() string { return k.Plural + "." + k.Group }

// ClusterQuotas are the kinds of cluster quota.
func ClusterQuotas() (kinds []Kind) {
	for _, quota := range source.ClusterKinds() {
		kinds = append(kinds, Kind{Group: quota.Resource.Group, Name: quota.Kind, Plural: quota.Resource.Resource, Versions: []string{quota.Resource.Version}})
	}
	return kinds
}

// Install defines the kinds that the cluster lacks, waits until they are served,
// and returns them.
func Install(ctx context.Context, config *rest.Config, labels map[string]string, kinds ...Kind) (installed []Kind, err error) {
	client, err := clientset.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		_, err := client.ApiextensionsV1().CustomResourceDefinitions().Create(ctx, kind.definition(labels), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			continue
		}
		if err != nil {
			return installed, fmt.Errorf("cannot define %s: %w", kind.DefinitionName(), err)
		}
		installed = append(installed, kind)
	}
	for _, kind := range installed {
		if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			// A definition that has just been removed can still answer in the new one's place.
			crd, err := client.ApiextensionsV1().CustomResourceDefinitions().Get(ctx, kind.DefinitionName(), metav1.GetOptions{})
			if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				return false, err
			}
			_, err = untyped.Resource(kind.Resource()).List(ctx, metav1.ListOptions{Limit: 1})
			return err == nil, nil
		}); err != nil {
			return installed, fmt.Errorf("%s is not served: %w", kind.DefinitionName(), err)
		}
	}
	return installed, nil
}

func (k Kind) definition(labels map[string]string) *apiextensionsv1.CustomResourceDefinition {
	spec := apiextensionsv1.CustomResourceDefinitionSpec{
		Group: k.Group,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: k.Name, Plural: k.Plural, Singular: strings.ToLower(k.Name)},
		Scope: apiextensionsv1.ClusterScoped,
	}
	if k.Namespaced {
		spec.Scope = apiextensionsv1.NamespaceScoped
	}
	for i, version := range k.Versions {
		spec.Versions = append(spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version, Served: true, Storage: i == 0,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)}},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		})
	}
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: k.DefinitionName(), Labels: labels}, Spec: spec}
}
