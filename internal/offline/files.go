package offline

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// fileContents is the objects of the files, sorted by what they are for. The order of the files does not matter,
// so nothing is derived from them until all have been read.
type fileContents struct {
	config *builder.Config
	report *Diagnostics

	policy []metav1.Object
	// kueueConfig is the Configuration among the files, or nil.
	kueueConfig *kueue.Configuration
	// mentionedNamespaces holds every namespace that an object is in, and declaredNamespaces those for which the
	// files have a Namespace or a Profile.
	mentionedNamespaces, declaredNamespaces sets.Set[string]

	nodes      *nodeSet
	csiNodes   []*storagev1.CSINode
	pods       podSources
	daemonSets []*appsv1.DaemonSet
	devices    dra.Objects
	requests   provisioning.Objects
	addons     proportionalCandidates
	scaled     scalerTargets

	objectCount  int
	skippedKinds sets.Set[schema.GroupVersionKind]
	queueCheck   manifest.QueueCheck
}

// readFiles reads and sorts the objects. It adds what it notices to the report.
func readFiles(
	config *builder.Config, reader manifest.Reader, paths []string, report *Diagnostics,
) (*fileContents, error) {
	f := &fileContents{
		config:              config,
		report:              report,
		mentionedNamespaces: sets.New[string](),
		declaredNamespaces:  sets.New[string](),
		nodes:               newNodeSet(config.Specs()),
		pods:                podSources{finished: map[string]int{}},
		addons:              proportionalCandidates{configMaps: map[configMapKey]string{}},
		skippedKinds:        sets.New[schema.GroupVersionKind](),
	}
	reader.Wants = func(kind schema.GroupVersionKind) bool { return f.handlerFor(kind) != nil }
	// An import has some workloads twice: the part that ran, and the whole. The part counts only by itself.
	var partial []*manifest.Object
	err := reader.ReadAll(paths, func(o *manifest.Object) error {
		if o.IsPartial() {
			partial = append(partial, o)
			return nil
		}
		return f.add(o)
	})
	if err != nil {
		return nil, err
	}
	for _, o := range slices.DeleteFunc(partial, reader.HasWhole) {
		if err := f.add(o); err != nil {
			return nil, err
		}
	}

	report.BadInput = slices.Concat(reader.Warnings, report.BadInput, f.queueCheck.Warnings())
	if count := len(reader.SkippedFiles); count > 0 {
		report.Skipped["JSON file"] = count
	}
	if f.objectCount == 0 {
		report.warnf("the files hold no object; did an export fail?")
	}
	if f.kueueConfig == nil {
		report.Unplayed.Add(target.CheckKueueConfiguration(config.Kueue)...)
	}
	if subject := f.queueCheck.NotIntegrated(config.Kueue); subject != "" {
		report.Unplayed.Add(target.Occurred(support.DefaultIntegrations, subject)...)
	}
	f.nodes.checkUngrouped(report)
	f.scaled.resize(&f.pods, report)
	return f, nil
}

func (f *fileContents) add(o *manifest.Object) error {
	f.objectCount++
	f.queueCheck.Observe(o)
	f.report.Unplayed.Add(target.CheckObject(o)...)
	handle := f.handlerFor(o.GroupVersionKind)
	// An unknown kind that names no namespace may be cluster-scoped.
	if o.Namespace != "" && (handle != nil || !o.NamespaceGuessed) {
		f.mentionedNamespaces.Insert(o.Namespace)
	}
	if next, err := o.KueueConfiguration(); next != nil || err != nil {
		if err == nil {
			f.kueueConfig, err = kueue.OnlyConfiguration(f.kueueConfig, next)
		}
		return err
	}
	if handle == nil {
		f.skip(o)
		return nil
	}
	return handle(o)
}

// policyObjects returns the objects for NewPolicy. Every namespace that an object is in is assumed to exist.
func (f *fileContents) policyObjects() []metav1.Object {
	objects := slices.Clip(f.policy)
	if f.kueueConfig != nil {
		objects = append(objects, f.kueueConfig)
	}
	for name := range f.mentionedNamespaces {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return objects
}

// handler takes one object of the files.
type handler func(*manifest.Object) error

// decodeAnd returns a handler that decodes an object into its Go type, and passes both on.
func decodeAnd[T any](take func(*manifest.Object, *T) error) handler {
	return func(o *manifest.Object) error {
		value, err := manifest.As[T](o)
		if err != nil {
			return err
		}
		return take(o, value)
	}
}

// appendTo returns a handler that decodes an object, applies the given defaults, and appends it to a list.
func appendTo[T any](list *[]*T, defaults ...func(*T)) handler {
	return decodeAnd(func(_ *manifest.Object, value *T) error {
		for _, apply := range defaults {
			apply(value)
		}
		*list = append(*list, value)
		return nil
	})
}

// handlerFor returns the handler of a kind, or nil if the kind is not read.
func (f *fileContents) handlerFor(kind schema.GroupVersionKind) handler {
	switch {
	case IsPolicyKind(kind):
		return f.addPolicyObject
	case workload.KindOf(kind) != nil:
		return f.addWorkload
	case scaling.IsScaler(kind):
		return f.scaled.addScaler
	case provisioning.RequestKind.Is(kind):
		return appendTo(&f.requests.Requests, func(r *provisioning.Request) { r.SetGroupVersionKind(kind) })
	case provisioning.BufferKind.Is(kind):
		return appendTo(&f.requests.Buffers, func(b *provisioning.Buffer) { b.SetGroupVersionKind(kind) })
	}
	switch kind.GroupVersion().String() + " " + kind.Kind {
	case "v1 Node":
		return decodeAnd(f.nodes.add)
	case "v1 Pod":
		return decodeAnd(f.pods.addPod)
	case "v1 PodTemplate":
		return appendTo(&f.requests.Templates)
	case "apps/v1 DaemonSet":
		return appendTo(&f.daemonSets)
	case "storage.k8s.io/v1 CSINode":
		return appendTo(&f.csiNodes)
	case "resource.k8s.io/v1 ResourceClaim":
		return appendTo(&f.devices.Claims, resourcedefaults.SetObjectDefaults_ResourceClaim)
	case "resource.k8s.io/v1 ResourceClaimTemplate":
		return appendTo(&f.devices.Templates, resourcedefaults.SetObjectDefaults_ResourceClaimTemplate)
	case "resource.k8s.io/v1 ResourceSlice":
		return appendTo(&f.devices.Slices)
	case "kubeflow.org/v1beta1 Experiment":
		return decodeAnd(func(o *manifest.Object, e *katib.Experiment) error {
			return f.pods.addExperiment(o, e, f.report)
		})
	}
	return nil
}

func (f *fileContents) addPolicyObject(o *manifest.Object) error {
	object, err := DecodePolicy(o)
	if err != nil {
		return err
	}
	f.policy = append(f.policy, object)
	switch object := object.(type) {
	case *corev1.Namespace:
		f.declaredNamespaces.Insert(object.Name)
	case *profile.Profile:
		f.declaredNamespaces.Insert(object.Name)
		return checkProfile(o, object.Expand(f.config.Profiles, nil), f.report)
	}
	if _, isLimit := manifest.SourceKind(o.GroupVersionKind); isLimit {
		return checkLimits(o, object, f.report)
	}
	return nil
}

func (f *fileContents) addWorkload(o *manifest.Object) error {
	w, err := o.Workload()
	if err != nil {
		return err
	}
	f.scaled.noteWorkload(o, w, &f.pods)
	if hasPodsInDump(o, w) {
		f.pods.noteRunningWorkload(o, w)
		return nil
	}
	if o.Kind == "Deployment" {
		f.addons.noteDeployment(w)
	}
	return f.pods.addWorkload(o, w)
}

// readVersions are the API versions that have a handler, besides those of the quota sources.
var readVersions = []string{
	"v1", "apps/v1", "batch/v1", "storage.k8s.io/v1", "scheduling.k8s.io/v1", "kubeflow.org/v1", "kubeflow.org/v1beta1",
	"resource.k8s.io/v1", "node.k8s.io/v1",
}

// skip counts an object that is not read. It warns, once for each kind, if the apiVersion looks like a mistake.
func (f *fileContents) skip(o *manifest.Object) {
	f.report.Skipped[o.Kind]++
	if o.Kind == "ConfigMap" {
		f.addons.addConfigMap(o)
	}
	if f.skippedKinds.Has(o.GroupVersionKind) {
		return
	}
	f.skippedKinds.Insert(o.GroupVersionKind)
	if version := f.intendedVersion(o.GroupVersionKind); version != "" {
		f.report.warnf("%s: apiVersion: %s is skipped under %s; write %s",
			o.Location(), o.Kind, o.GroupVersion(), version)
	}
}

// intendedVersion returns the apiVersion under which a skipped kind would be read, or "" if there is none.
func (f *fileContents) intendedVersion(kind schema.GroupVersionKind) string {
	for _, known := range source.Kinds() {
		if known.Group == kind.Group && known.Name == kind.Kind {
			return known.Resource().GroupVersion().String()
		}
	}
	for _, version := range readVersions {
		read := schema.FromAPIVersionAndKind(version, kind.Kind)
		// A custom resource may share a built-in kind's name. Its group always has a dot.
		isOtherProjects := kind.Group != read.Group && strings.Contains(kind.Group, ".")
		if f.handlerFor(read) != nil && !isOtherProjects {
			return version
		}
	}
	return ""
}
