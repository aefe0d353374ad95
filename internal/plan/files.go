package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/proportional"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Files plans for the cluster that manifests or a dump describe.
func Files(config *builder.Config, reader manifest.Reader, paths []string) (*Plan, error) {
	w := &world{
		config: config,
		snapshot: quotaguard.Snapshot{
			Now:                   time.Now(),
			MissingClaimsAreBound: true,
			FinishedPods:          map[string]int{},
			Unguarded:             config.Unguarded,
			AutoscalerFlags:       config.AutoscalerFlags,
		},
		namespaces: map[string]*corev1.Namespace{},
		specs:      config.Specs(),
		instances:  map[string][]nodegroup.Instance{},
		skipped:    map[string]int{},
		declared:   sets.New[string](),
		unread:     sets.New[schema.GroupVersionKind](),
		configMaps: map[[3]string]string{},
	}
	reader.Wants = func(kind schema.GroupVersionKind) bool { return w.handler(kind) != nil }
	if err := w.read(&reader, paths); err != nil {
		return nil, err
	}
	if count := len(reader.SkippedFiles); count > 0 {
		w.skipped["JSON file"] = count
	}
	if w.objects == 0 {
		w.warnf("the files hold no object; did an export fail?")
	}
	if err := w.finish(); err != nil {
		return nil, err
	}
	p := newPlan(config, quotaguard.Evaluate(&w.snapshot))
	p.addBadInput(slices.Concat(reader.Warnings, w.warnings)...)
	p.Warnings = append(p.Warnings, slices.Concat(w.notes, w.unplayed.Warnings)...)
	p.Waiting = append(p.Waiting, w.unborn...)
	p.Skipped, p.Unplayed = w.skipped, w.unplayed.Counts
	return p, nil
}

// world builds the snapshot that a cluster would have once the objects were applied to it.
type world struct {
	config     *builder.Config
	specs      []*nodegroup.Spec
	snapshot   quotaguard.Snapshot
	namespaces map[string]*corev1.Namespace
	instances  map[string][]nodegroup.Instance
	objects    int
	// ungrouped names the worker nodes that are in no group.
	ungrouped        []string
	pods             quotaguard.PodReader
	admission        *admission.Chain
	admissionObjects []metav1.Object
	// workloads are admitted last, since a LimitRange or PriorityClass may come later in the files.
	workloads []proposal
	// observed names the first workload whose pods should be in the files.
	observed string
	hasPods  bool
	// limits holds the objects of every quota source.
	limits []metav1.Object
	// queuedPods holds the pods that Kueue has admitted.
	queuedPods []queuedPod
	// unborn holds the pods that are never created, since they are queued or their claims are refused.
	unborn     []display.Waiting
	volumes    *volumes
	unplayed   support.Tally
	queueCheck manifest.QueueCheck
	skipped    map[string]int
	unread     sets.Set[schema.GroupVersionKind]
	// declared holds the namespaces that the files define, and not merely mention.
	declared sets.Set[string]
	// profileQuotas, deployments, configMaps and size are for Profiles and proportional autoscalers.
	profileQuotas []quotaguard.Quota
	deployments   []*appsv1.Deployment
	configMaps    map[[3]string]string
	size          proportional.Size
	// warnings are about mistakes in the files, and notes about what may be as intended.
	warnings, notes []string
}

func (w *world) warnf(format string, args ...any) {
	w.warnings = append(w.warnings, fmt.Sprintf(format, args...))
}

func (w *world) notef(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

var target = support.Target{Engine: support.Plan}

// read adds the objects of the files. The part of an imported workload that ran counts only if the whole is missing.
func (w *world) read(reader *manifest.Reader, paths []string) error {
	var partial []*manifest.Object
	err := reader.ReadAll(paths, func(o *manifest.Object) error {
		if o.IsPartial() {
			partial = append(partial, o)
			return nil
		}
		return w.add(o)
	})
	if err != nil {
		return err
	}
	for _, o := range slices.DeleteFunc(partial, reader.HasWhole) {
		if err := w.add(o); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) add(o *manifest.Object) error {
	w.objects++
	w.queueCheck.Observe(o)
	w.unplayed.Add(target.Object(o)...)
	handle := w.handler(o.GroupVersionKind)
	if o.Namespace != "" && (handle != nil || !o.Guessed) {
		w.namespace(o.Namespace)
	}
	if handle == nil {
		w.skip(o)
		return nil
	}
	return handle(o)
}

type handler func(*manifest.Object) error

// checked returns a handler that decodes the object into its Go type and passes it to take.
func checked[T any](take func(*manifest.Object, *T) error) handler {
	return func(o *manifest.Object) error {
		value, err := manifest.As[T](o)
		if err != nil {
			return err
		}
		return take(o, value)
	}
}

func typed[T any](take func(*T)) handler {
	return checked(func(_ *manifest.Object, value *T) error {
		take(value)
		return nil
	})
}

// handler returns nil for a kind that does not matter.
func (w *world) handler(kind schema.GroupVersionKind) handler {
	s := &w.snapshot
	if known, ok := manifest.SourceKind(kind); ok {
		return func(o *manifest.Object) error { return w.addLimits(o, known) }
	}
	switch kind.GroupVersion().String() + " " + kind.Kind {
	case "v1 Namespace":
		return typed(func(given *corev1.Namespace) {
			ns := w.namespace(given.Name)
			w.declared.Insert(given.Name)
			maps.Copy(ns.Labels, given.Labels)
			// The files may have both a Project and its Namespace.
			ns.Annotations = labels.Merge(ns.Annotations, given.Annotations)
			ns.DeletionTimestamp = cmp.Or(given.DeletionTimestamp, ns.DeletionTimestamp)
			ns.OwnerReferences = append(ns.OwnerReferences, given.OwnerReferences...)
		})
	case "v1 Node":
		return checked(w.addNode)
	case "v1 Pod":
		return checked(w.addPod)
	case "v1 LimitRange":
		return typed(func(o *corev1.LimitRange) { w.admissionObjects = append(w.admissionObjects, o) })
	case "v1 PersistentVolumeClaim":
		return typed(func(c *corev1.PersistentVolumeClaim) { s.Claims = append(s.Claims, c) })
	case "v1 PersistentVolume":
		return typed(func(v *corev1.PersistentVolume) { s.Volumes = append(s.Volumes, v) })
	case "storage.k8s.io/v1 CSINode":
		return typed(func(n *storagev1.CSINode) { s.CSINodes = append(s.CSINodes, n) })
	case "storage.k8s.io/v1 StorageClass":
		return typed(func(c *storagev1.StorageClass) { s.StorageClasses = append(s.StorageClasses, c) })
	case "scheduling.k8s.io/v1 PriorityClass":
		return typed(func(c *schedulingv1.PriorityClass) { w.admissionObjects = append(w.admissionObjects, c) })
	case "node.k8s.io/v1 RuntimeClass":
		return typed(func(o *nodev1.RuntimeClass) { w.admissionObjects = append(w.admissionObjects, o) })
	case "apps/v1 DaemonSet":
		return typed(func(d *appsv1.DaemonSet) { s.DaemonSets = append(s.DaemonSets, d) })
	}
	if handle := w.platformHandler(kind); handle != nil {
		return handle
	}
	if handle := w.demandHandler(kind); handle != nil {
		return handle
	}
	if workload.KindOf(kind) != nil {
		return w.addWorkload
	}
	return nil
}

func (w *world) namespace(name string) *corev1.Namespace {
	if w.namespaces[name] == nil {
		w.namespaces[name] = &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}},
		}
	}
	return w.namespaces[name]
}

func (w *world) finish() error {
	s := &w.snapshot
	for _, spec := range w.specs {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: spec, Instances: w.instances[spec.Name]})
	}
	w.admission = admission.NewChain(w.admissionObjects)
	w.admission.ExtendedResourceToleration = w.config.ExtendedResourceToleration
	w.checkUngrouped()
	w.warnings = append(w.warnings, w.queueCheck.Warnings()...)
	w.assembleLimits()
	w.addProfileQuotas()
	for i := range s.Quotas {
		w.unplayed.Add(target.Quota(s.Quotas[i].String(), s.Quotas[i].Spec.Hard, len(s.Claims) > 0)...)
	}
	w.addDriverClasses(w.specs)
	w.checkRequestFlags()
	w.applyAddons()
	for _, daemonSet := range s.DaemonSets {
		pod := &corev1.Pod{ObjectMeta: daemonSet.ObjectMeta, Spec: daemonSet.Spec.Template.Spec}
		w.admission.Admit(pod) // cluster-autoscaler leaves room for it even if it would be refused
		daemonSet.Spec.Template.Spec = pod.Spec
	}
	w.admitClaims()
	if err := w.admitWorkloads(); err != nil {
		return err
	}
	w.checkSelections()
	return nil
}
