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

// usage tells which features a scenario's objects use, so that only the needed controllers start.
type usage struct {
	objects []*manifest.Object
	// everything makes every feature count as used.
	everything bool
}

// has reports whether any object matches.
func (u usage) has(matches func(*manifest.Object) bool) bool {
	return u.everything || slices.ContainsFunc(u.objects, matches)
}

// kind reports whether any object is of one of the named kinds.
func (u usage) kind(names ...string) bool {
	return u.has(func(o *manifest.Object) bool { return slices.Contains(names, o.Kind) })
}

// mentions reports whether the text occurs anywhere in an object, even in a nested template.
func (u usage) mentions(name string) bool {
	return u.has(func(o *manifest.Object) bool { return bytes.Contains(o.JSON, []byte(name)) })
}

// quotas reports whether any object is a quota, or can lead to one, as a Profile or a Namespace can.
func (u usage) quotas() bool {
	return u.kind("ResourceQuota", profile.Kind.Name, "Namespace") ||
		slices.ContainsFunc(crds.Sources(), u.customKind)
}

// claims reports whether any object is a PersistentVolumeClaim, or can lead to one.
func (u usage) claims() bool {
	return u.kind("PersistentVolumeClaim", katib.Experiment.Name) || u.mentions("volumeClaimTemplate")
}

// customKind reports whether the scenario needs the controller of a custom kind.
func (u usage) customKind(kind platforms.Kind) bool {
	// Katib's objects need more than their own kind: a trial can run any training job, and the Trial controller is set
	// up with that of Experiments.
	row := workload.KindOf(kind.GroupVersionKind())
	neededByKatib := (row != nil && row.IsTraining()) || kind.Name == katib.Experiment.Name
	if neededByKatib && u.kind(katib.Experiment.Name, katib.Trial.Name) {
		return true
	}
	return u.has(func(o *manifest.Object) bool { return o.GroupKind() == kind.GroupVersionKind().GroupKind() })
}
