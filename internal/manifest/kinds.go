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

var sourceKinds = source.Kinds()

// SourceKind returns the kind as a quota source reads it, if one does.
func SourceKind(kind schema.GroupVersionKind) (source.Kind, bool) {
	i := slices.IndexFunc(sourceKinds, func(known source.Kind) bool { return known.Is(kind) })
	if i < 0 {
		return source.Kind{}, false
	}
	return sourceKinds[i], true
}

// typeOf returns nil for a kind whose fields are not known.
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

// quotaKinds are the kinds that must never be skipped because of a typo,
// with the versions that are read.
var quotaKinds = map[string]string{
	"ResourceQuota":        "v1, or quota.kubesphere.io/v1alpha2 for a workspace",
	"ClusterResourceQuota": "quota.openshift.io/v1",
}

// checkUnknownKind refuses a misspelt kind, and one that looks like a quota and cannot be read as one.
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

func isList(d *yamlfile.Document, kind string) bool {
	return kind == "List" || (strings.HasSuffix(kind, "List") && d.Field("items") != nil)
}

// asRead takes an OpenShift Project as the Namespace that it is.
func asRead(kind schema.GroupVersionKind) schema.GroupVersionKind {
	if kind.Kind == "Project" && (kind.Group == "project.openshift.io" || kind.Group == "") {
		return corev1.SchemeGroupVersion.WithKind("Namespace")
	}
	return kind
}
