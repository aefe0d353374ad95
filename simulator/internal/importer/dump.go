// Package importer makes a scenario of a cluster: groups for its nodes, its tenants, and its workloads.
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
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Dump gathers a cluster's objects. The zero value is ready.
type Dump struct {
	nodes  []*corev1.Node
	slices []*resourceapi.ResourceSlice
	// items is in the order of the dump.
	items []*item
	byKey map[key]*item
	// leftOut counts objects, and changes to them, by what is said about each.
	leftOut  map[string]int
	skipped  map[string]int
	unplayed support.Tally
	// denied names the resources that could not be listed.
	denied []string
}

type key struct{ kind, namespace, name string }

// item is an object that may be copied.
type item struct {
	key
	groupVersion schema.GroupVersion
	meta         metav1.ObjectMeta
	data         []byte
	// makesPods is false for a tenant, a limit, or what pods depend on.
	makesPods bool
	// hasEnded is set for what has finished or is being deleted.
	hasEnded  bool
	succeeded int64
	// pods is how many it has at a time, if it is a workload of the table.
	pods int64
	// isOverspent is set for a quota that has been lowered below its use.
	isOverspent bool
	// node is set for a pod that runs.
	node string
}

// fixtures holds the built-in kinds that bear on where a pod may run.
var fixtures = []platforms.Kind{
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

// wanted lists every kind that is read. Secrets and ConfigMaps are not among them.
var wanted = func() []platforms.Kind {
	kinds := append([]platforms.Kind{nodeKind, podKind, daemonSetKind, sliceKind, profile.Kind}, fixtures...)
	for _, kind := range source.Kinds() {
		kinds = append(kinds, kind.Kind)
	}
	for _, kind := range workload.Kinds() {
		kinds = append(kinds, kind.Kind)
	}
	return kinds
}()

func isWanted(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(wanted, func(k platforms.Kind) bool { return k.Is(kind) })
}

// ReadFiles reads files, folders, or with "-" the given input.
func (d *Dump) ReadFiles(paths []string, stdin io.Reader) error {
	reader := manifest.Reader{Stdin: stdin, Wants: isWanted}
	if err := reader.ReadAll(paths, d.add); err != nil {
		return err
	}
	for range reader.SkippedFiles {
		d.note("JSON files that hold no Kubernetes object")
	}
	return nil
}

func (d *Dump) note(what string) {
	if d.leftOut == nil {
		d.leftOut = map[string]int{}
	}
	d.leftOut[what]++
}

func (d *Dump) add(o *manifest.Object) error {
	if d.byKey == nil {
		d.byKey, d.skipped = map[key]*item{}, map[string]int{}
	}
	switch {
	case !isWanted(o.GroupVersionKind):
		d.skipped[o.Kind]++
		d.unplayed.Add(support.Target{Engine: support.Live}.Object(o)...)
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
		d.items, d.byKey[it.key] = append(d.items, it), it
	}
	return nil
}

// state is what tells whether a pod or a workload runs.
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

func itemOf(o *manifest.Object) (*item, error) {
	meta, err := manifest.As[metav1.PartialObjectMetadata](o)
	if err != nil {
		return nil, err
	}
	it := &item{key: key{o.Kind, o.Namespace, o.Name}, groupVersion: o.GroupVersion(), meta: meta.ObjectMeta}
	it.data, it.hasEnded = o.JSON, meta.DeletionTimestamp != nil
	if o.GroupVersionKind == corev1.SchemeGroupVersion.WithKind("ResourceQuota") {
		quota, err := manifest.As[corev1.ResourceQuota](o)
		if err != nil {
			return nil, err
		}
		isWithin, _ := quotalib.LessThanOrEqual(quota.Status.Used, quota.Spec.Hard)
		it.isOverspent = !isWithin
	}
	kind := workload.KindOf(o.GroupVersionKind)
	if it.makesPods = kind != nil || o.Kind == podKind.Name || o.Kind == daemonSetKind.Name; !it.makesPods {
		return it, nil
	}
	if w, err := o.Workload(); err != nil {
		return nil, err
	} else if w != nil {
		it.pods = int64(w.Pods())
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
	if it.succeeded = s.Status.Succeeded; s.Status.Phase == string(corev1.PodRunning) && !it.hasEnded {
		it.node = s.Spec.NodeName
	}
	return it, nil
}

// ownerOf returns nil unless an item's controller is in the dump, and would make it again at once.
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

// rootOf returns the workload that a pod or a workload is a part of, which may be itself.
func (d *Dump) rootOf(it *item) *item {
	// The bound is for owners that form a cycle.
	for range 8 {
		if owner := d.ownerOf(it); owner != nil && owner.makesPods {
			it = owner
		}
	}
	return it
}
