package offline

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Policy is the part of a cluster that decides whether a pod may exist and where it may run. It never changes,
// but a Snapshot shares its objects.
type Policy struct {
	// Namespaces is sorted by name.
	Namespaces []*corev1.Namespace
	// ResourceQuotas includes those that Kubeflow and Capsule would write.
	ResourceQuotas []*corev1.ResourceQuota
	Admission      *admission.Chain
	Kueue          *kueue.Objects
	// Warnings are about mistakes in the objects.
	Warnings []string

	limits  source.Reading
	objects []metav1.Object
}

// NewPolicy builds the policy of objects that DecodePolicy has returned. It changes none of them.
// A namespace may be given more than once, as by a Project and its Namespace; the copies are merged.
func NewPolicy(config *builder.Config, objects []metav1.Object) *Policy {
	profiles := expandProfiles(config.Profiles, objects)
	namespaces := mergeNamespaces(append(platforms.OfType[*corev1.Namespace](objects), profiles.namespaces...))
	capsuleQuotas, capsuleProblems := expandCapsule(objects, namespaces)
	objects = withDerivedQuotas(objects, slices.Concat(capsuleQuotas, profiles.quotas))
	if config.Kueue != nil {
		// It comes first, so that a Configuration among the objects overrides it.
		objects = slices.Concat([]metav1.Object{config.Kueue}, objects)
	}

	p := &Policy{
		Namespaces:     namespaces,
		ResourceQuotas: platforms.OfType[*corev1.ResourceQuota](objects),
		Admission:      admission.NewChain(objects),
		Kueue:          kueue.Collect(objects),
		Warnings:       profiles.warnings,
		limits:         source.Assemble(objects),
		objects:        objects,
	}
	p.Admission.ExtendedResourceToleration = config.ExtendedResourceToleration
	p.limits.Namespaces = namespaces
	for _, problem := range capsuleProblems {
		p.Warnings = append(p.Warnings, problem.Error())
	}
	return p
}

// Snapshot returns a snapshot that has the policy's namespaces, limits and storage, and no groups or pods.
// Files may leave volume claims out, so a claim that is missing counts as bound.
func (p *Policy) Snapshot() quotaguard.Snapshot {
	s := quotaguard.Snapshot{
		Claims:                platforms.OfType[*corev1.PersistentVolumeClaim](p.objects),
		Volumes:               platforms.OfType[*corev1.PersistentVolume](p.objects),
		StorageClasses:        platforms.OfType[*storagev1.StorageClass](p.objects),
		MissingClaimsAreBound: true,
	}
	p.limits.Fill(&s)
	return s
}

// mergeNamespaces returns one copy of each namespace, sorted by name, with the label that the API server adds.
func mergeNamespaces(given []*corev1.Namespace) []*corev1.Namespace {
	byName := map[string]*corev1.Namespace{}
	for _, ns := range given {
		merged := byName[ns.Name]
		if merged == nil {
			merged = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
			byName[ns.Name] = merged
		}
		merged.Labels = labels.Merge(merged.Labels, ns.Labels)
		merged.Labels[corev1.LabelMetadataName] = ns.Name
		merged.Annotations = labels.Merge(merged.Annotations, ns.Annotations)
		merged.DeletionTimestamp = cmp.Or(ns.DeletionTimestamp, merged.DeletionTimestamp)
		merged.OwnerReferences = append(merged.OwnerReferences, ns.OwnerReferences...)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *corev1.Namespace) int {
		return strings.Compare(a.Name, b.Name)
	})
}
