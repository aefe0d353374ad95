package controllers

import (
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/workload"
)

// scalable is what a Deployment or the like keeps, so that a scaler can resize it later.
type scalable struct {
	// spec has the present number of replicas.
	spec *workload.Workload
	// isResized is set if a scaler, and not the manifest, has chosen that number.
	isResized bool
}

// ApplyScalers adds or changes the HorizontalPodAutoscalers and ScaledObjects among the objects, and resizes those of
// their targets that exist.
func (m *Manager) ApplyScalers(objects []*manifest.Object) {
	for _, o := range objects {
		scaler, _ := o.Scaler() // the scenario has been validated
		if scaler == nil {
			m.scalers.Delete(o.ScalingKey()) // it may have had a target that is simulated
			continue
		}
		m.scalers.Put(scaler)
		if w := m.owners[Key(scaler.Target)]; w != nil && w.scalable != nil && m.clampReplicas(w) {
			m.replaceSets(w, m.podSetsOf(w, w.scalable.spec))
		}
	}
}

// scaleApplied gives the spec of a workload that is being applied the replicas that its scalers allow.
func (m *Manager) scaleApplied(w *owner, o *manifest.Object, spec *workload.Workload) {
	if !o.ScalingKey().IsScalable() {
		return
	}
	// A manifest that leaves the replicas out does not undo what a scaler has set.
	staysResized := w.scalable != nil && w.scalable.isResized && o.Document().Field("spec", "replicas") == nil
	if staysResized {
		spec.PodSets[0].Count = w.scalable.spec.PodSets[0].Count
	}
	w.scalable = &scalable{spec: spec, isResized: staysResized}
	m.clampReplicas(w)
}

// clampReplicas brings the replicas in a workload's spec within its scalers' range, and reports whether that has
// changed them.
func (m *Manager) clampReplicas(w *owner) (isChanged bool) {
	replicas := &w.scalable.spec.PodSets[0].Count
	clamped := m.scalers.Clamp(scaling.Key(w.key), *replicas)
	if clamped == *replicas {
		return false
	}
	*replicas = clamped
	w.scalable.isResized = true
	// The workload now differs from its manifest, so applying the same one again must take effect.
	// It is not nil, which would mark a job of a trace or of a CronJob.
	w.applied = []byte{}
	return true
}
