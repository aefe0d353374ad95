package controllers

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// templateKey is equal for templates that are alike, so that their pods share a class. It has either the encoded
// template of a manifest, or a replay and a shape.
type templateKey struct {
	namespace *state.Namespace
	encoded   string
	replay    *replay.Replay
	shape     replay.Shape
}

// maxTemplates bounds the table of templates. Forgetting it costs only some sharing.
const maxTemplates = 10_000

// sharedTemplate returns the template of a key, and calls build if there is none.
func (m *Manager) sharedTemplate(key templateKey, build func() *corev1.PodTemplateSpec) *state.Template {
	template := m.templates[key]
	if template == nil {
		if len(m.templates) >= maxTemplates {
			clear(m.templates)
		}
		template = m.state.NewTemplate(key.namespace, build())
		m.templates[key] = template
	}
	return template
}

// templateOf returns the shared template for a manifest's.
func (m *Manager) templateOf(ns *state.Namespace, spec *corev1.PodTemplateSpec) *state.Template {
	encoded, _ := spec.Marshal() // generated code, which sorts maps and has no way to fail
	key := templateKey{namespace: ns, encoded: string(encoded)}
	return m.sharedTemplate(key, func() *corev1.PodTemplateSpec { return spec })
}
