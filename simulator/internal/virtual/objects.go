package virtual

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

type objectKey struct{ group, kind, namespace, name string }

func keyOf(o *manifest.Object) objectKey { return objectKey{o.Group, o.Kind, o.Namespace, o.Name} }

func namespaceKey(name string) objectKey { return objectKey{kind: "Namespace", name: name} }

func (k objectKey) compare(other objectKey) int {
	return slices.Compare(
		[]string{k.group, k.kind, k.namespace, k.name}, []string{other.group, other.kind, other.namespace, other.name})
}

// objects is what the steps have applied, besides workloads.
type objects struct {
	// stored holds the objects that the policy is made from.
	stored map[objectKey]metav1.Object
}

func newObjects() objects {
	stored := map[objectKey]metav1.Object{}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		stored[namespaceKey(name)] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	return objects{stored}
}

// Apply takes namespaces and limits before the workloads that they bear on.
func (c *Cluster) Apply(_ context.Context, all []*manifest.Object) error {
	changed := false
	for _, o := range all {
		object, err := decodePolicy(o)
		if err != nil {
			return err
		}
		if object != nil {
			c.stored[keyOf(o)], changed = object, true
			c.showAuditor(o, false)
		}
	}
	for _, o := range all {
		changed = (o.Namespace != "" && !o.Guessed && c.provideNamespace(o.Namespace)) || changed
	}
	if changed {
		c.refreshPolicy()
	}

	for _, o := range all {
		w, err := decodeWorkload(o)
		if err != nil {
			return err
		}
		c.countUnplayed(target.Object(o))
		if w == nil && c.stored[keyOf(o)] == nil {
			c.noteIfSkipped(o)
		}
		if w != nil {
			c.applyWorkload(o, w)
		}
	}
	return nil
}

// provideNamespace reports whether the namespace had to be made.
func (c *Cluster) provideNamespace(name string) bool {
	if c.stored[namespaceKey(name)] != nil || c.stored[objectKey{"kubeflow.org", "Profile", "", name}] != nil {
		return false
	}
	c.stored[namespaceKey(name)] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	c.record(recorder.Created("Namespace " + name))
	return true
}

// noteIfSkipped lists an object that makes no pod and holds no limit, if a cluster would not know its kind.
func (c *Cluster) noteIfSkipped(o *manifest.Object) {
	if !scheme.Scheme.Recognizes(o.GroupVersionKind) && o.Kind != "Workspace" && o.Kind != "CustomResourceDefinition" {
		const format = "%s %s: the virtual engine does not know the kind %[1]s of %[3]s"
		c.record(recorder.Skipped(fmt.Sprintf(format, o.Kind, o.Name, o.GroupVersion())))
	}
}

// Delete takes all that is in a namespace with it.
func (c *Cluster) Delete(_ context.Context, all []*manifest.Object) error {
	changed := false
	for _, o := range all {
		if w := c.owners[keyOf(o)]; w != nil {
			c.deleteOwner(w)
		}
		if c.stored[keyOf(o)] == nil {
			continue
		}
		delete(c.stored, keyOf(o))
		c.showAuditor(o, true)
		if changed = true; o.Kind == "Namespace" || profile.Kind.Is(o.GroupVersionKind) {
			c.deleteNamespace(o.Name)
		}
	}
	if changed {
		c.refreshPolicy()
	}
	return nil
}

func (c *Cluster) deleteNamespace(name string) {
	for _, w := range c.allOwners() {
		if w.namespace.Name == name {
			c.deleteOwner(w)
		}
	}
	maps.DeleteFunc(c.stored, func(key objectKey, _ metav1.Object) bool {
		return key.namespace == name || key == namespaceKey(name)
	})
}

// showAuditor hands over a limit of a custom kind as it is written, since the auditor has its own reading.
func (c *Cluster) showAuditor(o *manifest.Object, gone bool) {
	object := &unstructured.Unstructured{}
	if o.Group != "" && json.Unmarshal(o.JSON, &object.Object) == nil {
		object.SetGroupVersionKind(o.GroupVersionKind)
		object.SetNamespace(o.Namespace)
		object.SetName(o.Name)
		c.auditor.Observe(object, gone)
	}
}

// decodePolicy returns nil for an object that bears on no pod's admission or placement.
func decodePolicy(o *manifest.Object) (metav1.Object, error) {
	if kind, isLimit := manifest.SourceKind(o.GroupVersionKind); isLimit {
		return o.AsLimits(kind)
	}
	if profile.Kind.Is(o.GroupVersionKind) {
		return manifest.As[profile.Profile](o)
	}
	switch o.GroupKind().String() {
	case "Namespace":
		return manifest.As[corev1.Namespace](o)
	case "LimitRange":
		return manifest.As[corev1.LimitRange](o)
	case "PersistentVolume":
		return manifest.As[corev1.PersistentVolume](o)
	case "PersistentVolumeClaim":
		return manifest.As[corev1.PersistentVolumeClaim](o)
	case "StorageClass.storage.k8s.io":
		return manifest.As[storagev1.StorageClass](o)
	case "PriorityClass.scheduling.k8s.io":
		return manifest.As[schedulingv1.PriorityClass](o)
	case "RuntimeClass.node.k8s.io":
		return manifest.As[nodev1.RuntimeClass](o)
	}
	return nil, nil
}

// These two make pods, but are not in the table of workloads.
var (
	podKind       = &workload.Kind{Kind: platforms.Kind{Name: "Pod"}, OneByOne: true}
	daemonSetKind = &workload.Kind{Kind: platforms.Kind{Name: "DaemonSet"}}
)

// decodeWorkload returns nil for an object that makes no pod.
func decodeWorkload(o *manifest.Object) (*workload.Workload, error) {
	one := func(kind *workload.Kind, meta metav1.ObjectMeta, template corev1.PodTemplateSpec) *workload.Workload {
		set := workload.PodSet{Name: o.Name, Count: 1, Template: template}
		return &workload.Workload{Kind: kind, ObjectMeta: meta, PodSets: []workload.PodSet{set}}
	}
	switch o.GroupVersionKind {
	case corev1.SchemeGroupVersion.WithKind(podKind.Name):
		pod, err := manifest.As[corev1.Pod](o)
		if err != nil {
			return nil, err
		}
		own := metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}
		return one(podKind, pod.ObjectMeta, corev1.PodTemplateSpec{ObjectMeta: own, Spec: pod.Spec}), nil
	case appsv1.SchemeGroupVersion.WithKind(daemonSetKind.Name):
		set, err := manifest.As[appsv1.DaemonSet](o)
		if err != nil {
			return nil, err
		}
		return one(daemonSetKind, set.ObjectMeta, set.Spec.Template), nil
	}
	return o.Workload()
}

// makesClaims reports whether an object is a volume claim, or has a template of one.
func makesClaims(o *manifest.Object) bool {
	return o.Kind == "PersistentVolumeClaim" || bytes.Contains(o.JSON, []byte(`"volumeClaimTemplate`))
}
