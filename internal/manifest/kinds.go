package manifest

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/quotamark/quotamark/internal/display/typo"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// sourceKinds lists the kinds that quota sources read, such as ResourceQuota and ClusterQueue.
var sourceKinds = source.Kinds()

// SourceKind looks a kind up among those that quota sources read, and reports whether it is one of them.
func SourceKind(kind schema.GroupVersionKind) (source.Kind, bool) {
	i := slices.IndexFunc(sourceKinds, func(known source.Kind) bool { return known.Is(kind) })
	if i < 0 {
		return source.Kind{}, false
	}
	return sourceKinds[i], true
}

// typeOf returns the Go type that objects of a kind are checked against, or nil if the kind's fields are not known.
func typeOf(kind schema.GroupVersionKind) reflect.Type {
	switch known, isSource := SourceKind(kind); {
	case isSource:
		return known.Type
	case profile.Kind.Is(kind):
		return reflect.TypeFor[profile.Profile]()
	case provisioning.RequestKind.Is(kind):
		return reflect.TypeFor[provisioning.Request]()
	case provisioning.BufferKind.Is(kind):
		return reflect.TypeFor[provisioning.Buffer]()
	}
	return scheme.Scheme.AllKnownTypes()[kind]
}

// clusterScoped holds the names of common kinds that have no namespace. Files come with no discovery data to ask.
var clusterScoped = sets.New(
	"Namespace", "Node", "PersistentVolume", "PriorityClass", "StorageClass", "CSINode", "RuntimeClass", "IngressClass",
	"CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "APIService",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "Profile", "Workspace", "WorkspaceTemplate",
	"ResourceSlice",
)

func isClusterScoped(kind schema.GroupVersionKind) bool {
	known, isSource := SourceKind(kind)
	return (isSource && !known.Namespaced) || clusterScoped.Has(kind.Kind)
}

// quotaKinds maps each kind of quota to the API versions that are read, as text for an error message. A quota in any
// other version is an error, since skipping it would silently drop its limits.
var quotaKinds = map[string]string{
	"ResourceQuota":        "v1, or quota.kubesphere.io/v1alpha2 for a workspace",
	"ClusterResourceQuota": "quota.openshift.io/v1",
}

// checkUnknownKind returns an error if a kind with no Go type is a quota in an unsupported version, or looks like a
// typo for a known kind. Any other unknown kind is accepted.
func checkUnknownKind(d *yamlfile.Document, kind schema.GroupVersionKind) error {
	if versions, ok := quotaKinds[kind.Kind]; ok {
		return d.Errorf("apiVersion", "a %s of %q cannot be read; write %s", kind.Kind, kind.GroupVersion(), versions)
	}
	if kind.Kind == "Profile" && kind.Group == "kubeflow.org" {
		return d.Errorf("apiVersion", "a Profile of %q cannot be read; write kubeflow.org/v1", kind.GroupVersion())
	}
	candidates := sets.KeySet(quotaKinds).Union(sets.KeySet(scheme.Scheme.KnownTypes(kind.GroupVersion())))
	for _, known := range sourceKinds {
		if known.Group == kind.Group && known.Name != kind.Kind {
			candidates.Insert(known.Name)
		}
	}
	if meant := typo.Nearest(kind.Kind, sets.List(candidates)); meant != "" {
		return d.Errorf("kind", "unknown kind %q; did you mean %s?", kind.Kind, meant)
	}
	return nil
}

// isList reports whether a document is a List, or a typed list such as a PodList that has items.
func isList(d *yamlfile.Document, kind string) bool {
	return kind == "List" || (strings.HasSuffix(kind, "List") && d.Field("items") != nil)
}

// canonicalKind returns the kind that an object is read as. An OpenShift Project is read as a Namespace, and every
// other kind as itself.
func canonicalKind(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if kind.Kind == "Project" && (kind.Group == "project.openshift.io" || kind.Group == "") {
		return corev1.SchemeGroupVersion.WithKind("Namespace")
	}
	return kind
}
