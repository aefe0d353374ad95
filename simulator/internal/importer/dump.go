// Package importer converts a cluster, or a dump of one, into a scenario: node groups for its nodes, and manifests for
// its tenants and workloads.
package importer

import (
	"io"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	quotalib "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Dump collects a cluster's objects with ReadFiles or ReadCluster, and writes a scenario with Write. The zero value is
// ready.
type Dump struct {
	nodes  []*corev1.Node
	slices []*resourceapi.ResourceSlice
	// items is in the order of the dump.
	items []*item
	byKey map[key]*item
	// leftOut counts the objects that are dropped or changed, by their description in the summary.
	leftOut map[string]int
	// skipped counts, by kind, the objects whose kind is not imported.
	skipped map[string]int
	// unplayed counts what is not copied although it could affect a run.
	unplayed support.Tally
	// denied names the resources that could not be listed.
	denied []string
	// kueueConfiguration is nil unless the files have Kueue's Configuration.
	kueueConfiguration *kueue.Configuration
}

type key struct{ kind, namespace, name string }

// item is an object that may be copied.
type item struct {
	key
	groupVersion schema.GroupVersion
	meta         metav1.ObjectMeta
	// data is the whole object, as JSON.
	data []byte
	// createsPods is set for a pod, a DaemonSet or another workload.
	createsPods bool
	// hasEnded is set for what has finished or is being deleted.
	hasEnded bool
	// succeeded counts a Job's pods that have completed.
	succeeded int64
	// pods is how many pods it runs at a time, if its kind is one of workload.Kinds.
	pods int64
	// isOverQuota is set for a ResourceQuota whose usage is above its hard limit.
	isOverQuota bool
	// node is the name of a running pod's node.
	node string
}

// schedulingKinds holds the built-in kinds that affect where a pod may run.
var schedulingKinds = []platforms.Kind{
	builtIn("", "Namespace", "namespaces"),
	builtIn("", "LimitRange", "limitranges"),
	builtIn("", "PersistentVolumeClaim", "persistentvolumeclaims"),
	builtIn("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
	builtIn("scheduling.k8s.io", "PriorityClass", "priorityclasses"),
	builtIn("node.k8s.io", "RuntimeClass", "runtimeclasses"),
	builtIn("storage.k8s.io", "StorageClass", "storageclasses"),
	builtIn("resource.k8s.io", "ResourceClaim", "resourceclaims"),
	builtIn("resource.k8s.io", "ResourceClaimTemplate", "resourceclaimtemplates"),
}

var (
	nodeKind      = builtIn("", "Node", "nodes")
	podKind       = builtIn("", "Pod", "pods")
	daemonSetKind = builtIn("apps", "DaemonSet", "daemonsets")
	sliceKind     = builtIn("resource.k8s.io", "ResourceSlice", "resourceslices")
)

func builtIn(group, name, plural string) platforms.Kind {
	return platforms.Kind{Group: group, Name: name, Plural: plural, Versions: []string{"v1"}}
}

// importedKinds lists every kind that is read. Secrets and ConfigMaps are not among them.
var importedKinds = func() []platforms.Kind {
	kinds := append([]platforms.Kind{nodeKind, podKind, daemonSetKind, sliceKind, profile.Kind}, schedulingKinds...)
	for _, kind := range source.Kinds() {
		kinds = append(kinds, kind.Kind)
	}
	for _, kind := range workload.Kinds() {
		kinds = append(kinds, kind.Kind)
	}
	return kinds
}()

func isImported(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(importedKinds, func(k platforms.Kind) bool { return k.Is(kind) })
}

// ReadFiles adds the objects in files and directories to the dump. The path "-" stands for stdin.
func (d *Dump) ReadFiles(paths []string, stdin io.Reader) error {
	reader := manifest.Reader{Stdin: stdin, Wants: isImported}
	if err := reader.ReadAll(paths, d.add); err != nil {
		return err
	}
	for range reader.SkippedFiles {
		d.countLeftOut("JSON files that hold no Kubernetes object")
	}
	return nil
}

// countLeftOut counts one omission or change under its description in the summary.
func (d *Dump) countLeftOut(what string) {
	if d.leftOut == nil {
		d.leftOut = map[string]int{}
	}
	d.leftOut[what]++
}

// add stores an object as a node, a ResourceSlice or an item, or counts it as skipped. It ignores a duplicate.
func (d *Dump) add(o *manifest.Object) error {
	if d.byKey == nil {
		d.byKey = map[key]*item{}
		d.skipped = map[string]int{}
	}
	if isKept, err := d.addKueueConfiguration(o); isKept || err != nil {
		return err
	}
	switch {
	case scaling.IsScaler(o.GroupVersionKind):
		// A copy would undo the scenario's first step, in which a workload has only the pods that were running.
		d.unplayed.Add(support.Finding{
			Name: o.Kind, Subject: o.String(), Warning: o.Location() + ": " + o.String() + " is not copied",
		})
		return nil
	case !isImported(o.GroupVersionKind):
		d.skipped[o.Kind]++
		d.unplayed.Add(support.Target{Engine: support.Live}.CheckObject(o)...)
		return nil
	case nodeKind.Is(o.GroupVersionKind):
		node, err := manifest.As[corev1.Node](o)
		d.nodes = append(d.nodes, node)
		return err
	case sliceKind.Is(o.GroupVersionKind):
		slice, err := manifest.As[resourceapi.ResourceSlice](o)
		d.slices = append(d.slices, slice)
		return err
	}
	it, err := itemOf(o)
	if err != nil {
		return err
	}
	// A Project comes with its Namespace. Volcano and KAI have kinds of the same names.
	if known := d.byKey[it.key]; known == nil || known.groupVersion.Group != o.Group {
		d.items = append(d.items, it)
		d.byKey[it.key] = it
	}
	return nil
}

// state holds the fields, of any kind of pod or workload, that show whether it is running or has finished.
type state struct {
	Spec struct {
		NodeName    string
		Completions *int64
	}
	Status struct {
		Phase, JobDeploymentStatus string
		Succeeded                  int64
		Conditions                 []struct{ Type, Status string }
	}
}

// itemOf converts an object into an item, and reads from its status whether it has ended and how many pods it needs.
func itemOf(o *manifest.Object) (*item, error) {
	meta, err := manifest.As[metav1.PartialObjectMetadata](o)
	if err != nil {
		return nil, err
	}
	it := &item{key: key{o.Kind, o.Namespace, o.Name}, groupVersion: o.GroupVersion(), meta: meta.ObjectMeta}
	it.data = o.JSON
	it.hasEnded = meta.DeletionTimestamp != nil
	if o.GroupVersionKind == corev1.SchemeGroupVersion.WithKind("ResourceQuota") {
		quota, err := manifest.As[corev1.ResourceQuota](o)
		if err != nil {
			return nil, err
		}
		isWithin, _ := quotalib.LessThanOrEqual(quota.Status.Used, quota.Spec.Hard)
		it.isOverQuota = !isWithin
	}
	kind := workload.KindOf(o.GroupVersionKind)
	it.createsPods = kind != nil || o.Kind == podKind.Name || o.Kind == daemonSetKind.Name
	if !it.createsPods {
		return it, nil
	}
	w, err := o.Workload()
	if err != nil {
		return nil, err
	}
	if w != nil {
		it.pods = int64(w.PodCount())
	}
	s, err := manifest.As[state](o)
	if err != nil {
		return nil, err
	}
	outcomes := sets.New(s.Status.Phase, s.Status.JobDeploymentStatus)
	for _, condition := range s.Status.Conditions {
		if condition.Status == string(metav1.ConditionTrue) {
			outcomes.Insert(condition.Type)
		}
	}
	it.hasEnded = it.hasEnded || outcomes.HasAny("Succeeded", "Failed", "Complete", "Completed")
	if left := ptr.Deref(s.Spec.Completions, math.MaxInt64) - s.Status.Succeeded; left > 0 {
		it.pods = min(it.pods, left)
	}
	it.succeeded = s.Status.Succeeded
	if s.Status.Phase == string(corev1.PodRunning) && !it.hasEnded {
		it.node = s.Spec.NodeName
	}
	return it, nil
}

// ownerOf returns an item's controller, or nil if that is not in the dump. It also returns nil for a CronJob, which
// would not create its running Job again.
func (d *Dump) ownerOf(it *item) *item {
	owner := metav1.GetControllerOfNoCopy(&it.meta)
	if owner == nil || owner.Kind == "CronJob" {
		return nil
	}
	// The dump may lack the ReplicaSet between a pod and its Deployment.
	deployment, isOfOne := strings.CutSuffix(owner.Name, "-"+it.meta.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if found := d.byKey[key{owner.Kind, it.namespace, owner.Name}]; found != nil || !isOfOne {
		return found
	}
	return d.byKey[key{"Deployment", it.namespace, deployment}]
}

// rootOf returns the top-level workload that owns an item, or the item itself if none does.
func (d *Dump) rootOf(it *item) *item {
	// The bound is for owners that form a cycle.
	for range 8 {
		if owner := d.ownerOf(it); owner != nil && owner.createsPods {
			it = owner
		}
	}
	return it
}
