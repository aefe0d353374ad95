package applier

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
)

// kindResolver maps kinds to their resources, with a cache.
type kindResolver struct {
	mapper *restmapper.DeferredDiscoveryRESTMapper
	// definitions is the client for CRDs.
	definitions dynamic.ResourceInterface
	// unknown holds the kinds that the cluster was found to lack since the last reset.
	unknown sets.Set[schema.GroupVersionKind]
}

func newKindResolver(discover discovery.DiscoveryInterface, client dynamic.Interface) *kindResolver {
	return &kindResolver{
		mapper:      restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discover)),
		definitions: client.Resource(crds.Definitions),
		unknown:     sets.New[schema.GroupVersionKind](),
	}
}

// reset clears the cache, so that the next lookup asks the cluster again.
func (k *kindResolver) reset() {
	k.mapper.Reset()
	k.unknown.Clear()
}

// find returns a kind's REST mapping, or nil if the cluster does not know the kind. Discovery lists a new kind only a
// while after its CRD exists, so if there is such a CRD, find waits for discovery.
func (k *kindResolver) find(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if k.unknown.Has(kind) {
		return nil, nil
	}
	mapping, err := k.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if !meta.IsNoMatchError(err) {
		return mapping, err
	}
	defined, err := k.isDefined(ctx, kind)
	if err != nil {
		return nil, err
	}
	if !defined {
		k.unknown.Insert(kind)
		return nil, nil
	}
	isServed := func(context.Context) (_ bool, err error) {
		k.mapper.Reset()
		mapping, err = k.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return true, err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, isServed)
	if err != nil {
		return nil, fmt.Errorf("the cluster defines the kind %s of %s but does not serve it: %w",
			kind.Kind, kind.GroupVersion(), err)
	}
	return mapping, nil
}

// isDefined reports whether a CRD that is not being deleted serves the kind at its version.
func (k *kindResolver) isDefined(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	list, err := k.definitions.List(ctx, metav1.ListOptions{})
	// Without the RBAC permission to list CRDs, only discovery can tell.
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.Items, func(item unstructured.Unstructured) bool {
		var crd apiextensionsv1.CustomResourceDefinition
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &crd)
		return err == nil && crd.DeletionTimestamp == nil &&
			crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind &&
			apihelpers.HasServedCRDVersion(&crd, kind.Version)
	}), nil
}
