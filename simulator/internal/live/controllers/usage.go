package controllers

import (
	"bytes"
	"slices"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
)

// usage says what a scenario's objects have a use for.
type usage struct {
	objects    []*manifest.Object
	everything bool
}

func (u usage) has(matches func(*manifest.Object) bool) bool {
	return u.everything || slices.ContainsFunc(u.objects, matches)
}

func (u usage) kind(names ...string) bool {
	return u.has(func(o *manifest.Object) bool { return slices.Contains(names, o.Kind) })
}

// mentions finds a name at any depth, as in the template of a template.
func (u usage) mentions(name string) bool {
	return u.has(func(o *manifest.Object) bool { return bytes.Contains(o.JSON, []byte(name)) })
}

func (u usage) quotas() bool {
	return u.kind("ResourceQuota", profile.Kind.Name, "Namespace") ||
		slices.ContainsFunc(crds.Sources(), u.customKind)
}

func (u usage) claims() bool {
	return u.kind("PersistentVolumeClaim", katib.Experiment.Name) || u.mentions("volumeClaimTemplate")
}

func (u usage) customKind(kind platforms.Kind) bool {
	// A trial can be a training job, and a Trial needs no Experiment.
	row := workload.KindOf(kind.GroupVersionKind())
	neededByKatib := (row != nil && row.IsTraining()) || kind.Name == katib.Experiment.Name
	if neededByKatib && u.kind(katib.Experiment.Name, katib.Trial.Name) {
		return true
	}
	return u.has(func(o *manifest.Object) bool { return o.GroupKind() == kind.GroupVersionKind().GroupKind() })
}
