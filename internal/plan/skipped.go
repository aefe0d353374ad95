package plan

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// readVersions are the API versions that have a handler, quota sources aside.
var readVersions = []string{
	"v1", "apps/v1", "batch/v1", "storage.k8s.io/v1", "scheduling.k8s.io/v1", "kubeflow.org/v1", "kubeflow.org/v1beta1",
	"resource.k8s.io/v1", "node.k8s.io/v1",
}

const skippedVersion = "%s: apiVersion: %s is skipped under %s; write %s"

// skip counts an object, and warns once for each kind whose apiVersion looks like a typo.
func (w *world) skip(o *manifest.Object) {
	w.skipped[o.Kind]++
	if o.Kind == "ConfigMap" {
		w.noteConfigMap(o)
	}
	if w.unread.Has(o.GroupVersionKind) {
		return
	}
	w.unread.Insert(o.GroupVersionKind)
	for _, known := range source.Kinds() {
		if known.Group == o.Group && known.Name == o.Kind {
			w.warnf(skippedVersion, o.Place(), o.Kind, o.GroupVersion(), known.Resource().GroupVersion())
			return
		}
	}
	for _, version := range readVersions {
		// Do not warn of a custom resource that only shares the kind's name. Its group always has a dot.
		read := schema.FromAPIVersionAndKind(version, o.Kind)
		if w.handler(read) != nil && (o.Group == read.Group || !strings.Contains(o.Group, ".")) {
			w.warnf(skippedVersion, o.Place(), o.Kind, o.GroupVersion(), version)
			return
		}
	}
}
