// Package kueuemanager runs Kueue in the virtual engine: it gives package queueing the state's policy, and the timeline
// its deadlines.
package kueuemanager

import (
	"time"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/queueing"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Config is what a Manager needs.
type Config struct {
	State    *state.State
	Timeline *timeline.Timeline
	// Enabled is set if the scenario has any of Kueue's objects. Without them, its labels mean nothing.
	Enabled bool
	// Seed is as in kueue.SchedulerOptions.
	Seed uint64
}

// Manager is Kueue within the virtual cluster.
type Manager struct {
	*queueing.Manager
	config    Config
	admission *kueue.Admission
	// wakeUp makes the engine stop at wakeUpAt, which is Kueue's next deadline.
	wakeUp   *timeline.Event
	wakeUpAt time.Time
}

// NewManager returns a Manager that follows the state's policy.
func NewManager(config Config) *Manager {
	m := &Manager{Manager: queueing.NewManager(config.Timeline, config.Seed), config: config}
	config.State.Events.PolicyChanged.Subscribe(func(change state.PolicyChange) {
		// A cluster with queues gets only whole policies.
		if !change.IsWhole() {
			return
		}
		set := config.State.Policy.Limits.Queues
		m.admission = kueue.NewAdmission(change.Kueue, set, change.Namespaces, dra.Objects{})
		m.SetAdmission(m.admission)
	})
	return m
}

// EndInstant must be called once nothing more happens at the present instant. It makes sure that the engine stops at
// Kueue's next deadline.
func (m *Manager) EndInstant() {
	at, clock := m.NextDeadline(), m.config.Timeline
	if at.Equal(m.wakeUpAt) {
		return
	}
	clock.Cancel(m.wakeUp)
	m.wakeUp, m.wakeUpAt = nil, at
	if !at.IsZero() {
		// The engine calls Admit after any event.
		m.wakeUp = clock.After(at.Sub(clock.Now()), timeline.Arrival, func() {})
	}
}

// LocalQueueOf returns the LocalQueue that an object with some labels is submitted to, or "" if it is in none.
func (m *Manager) LocalQueueOf(ns *state.Namespace, objectLabels map[string]string) string {
	if !m.config.Enabled {
		return ""
	}
	return m.admission.LocalQueueOf(ns.Name, objectLabels)
}

// Manages reports whether Kueue holds an object with some labels back.
func (m *Manager) Manages(ns *state.Namespace, objectLabels map[string]string) bool {
	return m.config.Enabled && m.admission.Manages(ns.Name, objectLabels)
}
