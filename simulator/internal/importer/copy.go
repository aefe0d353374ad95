package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// copied is an object as it is written to the scenario, together with the item that it came from.
type copied struct {
	*item
	*unstructured.Unstructured
	// running counts its pods that are running in the dump.
	running int64
	// maxGPUs and maxMilliCPU are the largest requests of any of its pods.
	maxGPUs, maxMilliCPU int64
}

// copier converts dumped objects into ones that a new cluster accepts, without anything that a run does not need.
type copier struct {
	*Dump
	// classes holds the PriorityClasses and RuntimeClasses that can be inferred from the dump's pods.
	classes map[key]runtime.Object
	// selected holds the node labels that anything selects on.
	selected sets.Set[string]
	// annotations holds the keys of the annotations by which a cluster quota selects namespaces.
	annotations sets.Set[string]
	// podsOf holds the pods of each workload.
	podsOf map[*item][]*item
	// podGroupQueues holds the queue that each PodGroup names.
	podGroupQueues map[podGroupKey]string
}

// whyNotCopied returns the reason to leave an item out, in the words of the summary, or "" to copy it.
func (c *copier) whyNotCopied(it *item) string {
	owner := metav1.GetControllerOfNoCopy(&it.meta)
	_, parent := capsule.ParentOf(&it.meta)
	switch {
	case it.hasEnded:
		return "objects that have finished, or are being deleted"
	case it.createsPods && c.rootOf(it) != it, it.kind == "ResourceClaim" && owner != nil:
		return "objects that a workload makes again"
	case it.kind == podKind.Name && owner != nil && (owner.Kind == nodeKind.Name || owner.Kind == daemonSetKind.Name):
		return "pods that are static, or whose DaemonSet is not in the dump"
	case it.kind == "ReplicationController" && it.meta.Labels[nodegroup.GroupLabel] != "":
		return "controllers of hollow nodes"
	case it.kind == "PriorityClass" && strings.HasPrefix(it.name, "system-"):
		return "built-in priority classes"
	case it.kind == profile.Kind.Name && c.byKey[key{"Namespace", "", it.name}] != nil:
		return "Profiles, whose namespaces and quotas are copied"
	case it.kind == "ResourceQuota" && (c.has("Tenant", "", parent) || c.has("GlobalResourceQuota", "", parent)):
		return "ResourceQuotas that Capsule makes again"
	}
	return ""
}

// has reports whether the dump has an object that has not finished and is not being deleted.
func (c *copier) has(kind, namespace, name string) bool {
	it := c.byKey[key{kind, namespace, name}]
	return it != nil && !it.hasEnded
}

// findSelectedAnnotations records the annotations by which ClusterResourceQuotas select namespaces, so that the copies
// keep them. It must be called before any namespace is copied.
func (c *copier) findSelectedAnnotations() {
	for _, it := range c.items {
		var quota struct {
			Spec struct {
				Selector struct{ Annotations map[string]string }
			}
		}
		if it.kind == "ClusterResourceQuota" && json.Unmarshal(it.data, &quota) == nil {
			c.annotations = c.annotations.Union(sets.KeySet(quota.Spec.Selector.Annotations))
		}
	}
}

// inferClasses adds an item for each PriorityClass and RuntimeClass that pods use and the dump lacks, from the priority
// and overhead in their specs. It must be called before any pod is copied.
func (c *copier) inferClasses() error {
	for _, it := range c.items {
		if it.kind != podKind.Name {
			continue
		}
		var pod corev1.Pod
		if err := json.Unmarshal(it.data, &pod); err != nil {
			return err
		}
		if name := pod.Spec.PriorityClassName; name != "" && pod.Spec.Priority != nil {
			c.classes[key{"PriorityClass", "", name}] = &schedulingv1.PriorityClass{
				Value: *pod.Spec.Priority, PreemptionPolicy: pod.Spec.PreemptionPolicy,
			}
		}
		if name := pod.Spec.RuntimeClassName; name != nil && pod.Spec.Overhead != nil {
			overhead := &nodev1.Overhead{PodFixed: pod.Spec.Overhead}
			c.classes[key{"RuntimeClass", "", *name}] = &nodev1.RuntimeClass{Handler: "none", Overhead: overhead}
		}
	}
	for _, k := range slices.SortedFunc(maps.Keys(c.classes), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
	}) {
		if c.byKey[k] != nil || strings.HasPrefix(k.name, "system-") {
			continue
		}
		kinds, _, err := scheme.Scheme.ObjectKinds(c.classes[k])
		if err != nil {
			return err
		}
		it := &item{key: k, groupVersion: kinds[0].GroupVersion(), meta: metav1.ObjectMeta{Name: k.name}}
		it.data, _ = json.Marshal(c.classes[k]) // these types always marshal
		c.items = append(c.items, it)
		c.byKey[k] = it
	}
	return nil
}

// copy returns an item without its status, its ties to the old cluster, and the fields that do not affect a run. It
// records the node labels that the object selects on.
func (c *copier) copy(it *item) (*copied, error) {
	out := &copied{item: it, Unstructured: &unstructured.Unstructured{}}
	if err := utiljson.Unmarshal(it.data, &out.Object); err != nil {
		return nil, err
	}
	out.SetGroupVersionKind(it.groupVersion.WithKind(it.kind))
	for _, field := range support.Prune(out.Unstructured) {
		c.unplayed.Add(support.Finding{Name: field, Subject: fmt.Sprint(it.key)})
	}
	for _, fields := range manifest.PodTemplates(out.Object) {
		if err := c.copyTemplate(out, fields); err != nil {
			return nil, err
		}
	}
	out.keepStatusThatIsRead()
	c.cleanSpec(out)
	meta := c.cleanMeta(it.meta)
	meta.Namespace, meta.Name = it.namespace, it.name
	out.Object["metadata"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&meta) // metadata always converts
	nodeLabels, _, _ := unstructured.NestedStringMap(out.Object, "spec", "nodeLabels")
	c.selected.Insert(slices.Collect(maps.Keys(nodeLabels))...)
	return out, nil
}

// keepStatusThatIsRead removes the status, except for a field that the guard reads, such as a Volcano Queue's state.
func (out *copied) keepStatusThatIsRead() {
	kind, _ := manifest.SourceKind(out.GroupVersionKind())
	value, isSet, _ := unstructured.NestedFieldNoCopy(out.Object, "status", kind.StatusField)
	delete(out.Object, "status")
	if isSet {
		_ = unstructured.SetNestedField(out.Object, value, "status", kind.StatusField) // status has been removed
	}
}

// clusterSpecificFields holds, by kind, the fields that tie an object to its old cluster, or may hold secrets.
var clusterSpecificFields = map[string][]string{
	"Namespace": {"spec"},
	"Job": {
		"spec.selector", "spec.manualSelector", "spec.managedBy", "spec.maxFailedIndexes", "spec.successPolicy",
	},
	"PersistentVolumeClaim": {"spec.volumeName", "spec.selector", "spec.dataSource", "spec.dataSourceRef"},
	"StorageClass":          {"parameters", "mountOptions"},
	"DeviceClass":           {"spec.config"},
	"ResourceClaim":         {"spec.devices.config"},
	"ResourceClaimTemplate": {"spec.spec.devices.config"},
}

// cleanSpec removes an object's cluster-specific fields and nested annotations. It also lowers a Job's completions to
// those that remain, and gives a provisioner to a StorageClass that has none.
func (c *copier) cleanSpec(out *copied) {
	for _, path := range clusterSpecificFields[out.kind] {
		unstructured.RemoveNestedField(out.Object, strings.Split(path, ".")...)
	}
	spec, _ := out.Object["spec"].(map[string]any)
	for _, fields := range manifest.MapsIn(spec) {
		if annotations, isSet, _ := unstructured.NestedStringMap(fields, "metadata", "annotations"); isSet {
			// The same field has just been read.
			_ = unstructured.SetNestedStringMap(fields, c.cleanAnnotations(annotations), "metadata", "annotations")
		}
	}
	if completions, isSet := spec["completions"].(int64); isSet {
		spec["completions"] = max(completions-out.succeeded, 1)
	}
	if out.Object["provisioner"] == volumehelper.NotSupportedProvisioner {
		c.countLeftOut("ready-made volumes, of classes that now provision their own")
		out.Object["provisioner"] = "quotamark/simulated"
	}
}

// keptAnnotations holds the prefixes of the annotations that affect a run, besides the platforms' own. Others, such as
// the last applied configuration, may hold secrets.
var keptAnnotations = []string{
	"cluster-autoscaler.kubernetes.io/", "storageclass.kubernetes.io/", corev1.BetaStorageClassAnnotation,
	workload.RunTimeAnnotation,
}

// droppedLabels holds the prefixes of the labels that the new cluster sets itself, or that would make it reject a
// copied pod.
var droppedLabels = []string{
	"controller-uid", batchv1.ControllerUidLabel, "pod-security.kubernetes.io/", pods.RunLabel,
	workload.GangLabel, queues.ClusterQueueLabel, queues.LocalQueueLabel, queues.PodSetLabel,
}

func startsWithAny(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// cleanAnnotations returns the annotations that affect a run. If only the presence of a key matters, its value is
// replaced. It also records the node labels that they name as a topology key.
func (c *copier) cleanAnnotations(all map[string]string) map[string]string {
	kept := map[string]string{}
	for key, value := range all {
		if workload.NamesTopologyKey(key) {
			c.selected.Insert(value)
		}
		needsKey, needsValue := support.AnnotationUse(key)
		switch {
		case key == manifest.RancherQuotaAnnotation:
			// The ResourceQuota that it stands for is copied.
		case needsValue || c.annotations.Has(key) || startsWithAny(key, keptAnnotations):
			kept[key] = value
		case needsKey:
			kept[key] = "omitted"
		}
	}
	return kept
}

// cleanMeta returns only the labels and annotations worth copying. Owner references are dropped, so a namespace that a
// Capsule Tenant owns gets that tenant's label.
func (c *copier) cleanMeta(from metav1.ObjectMeta) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Labels: maps.Clone(from.Labels), Annotations: c.cleanAnnotations(from.Annotations)}
	maps.DeleteFunc(meta.Labels, func(key, _ string) bool { return startsWithAny(key, droppedLabels) })
	for _, owner := range from.OwnerReferences {
		if from.Namespace == "" && owner.Kind == capsule.TenantKind.Name {
			metav1.SetMetaDataLabel(&meta, capsule.TenantLabel, owner.Name)
		}
	}
	return meta
}
