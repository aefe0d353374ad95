package quotaguard

import (
	"slices"

	"github.com/quotamark/quotamark/internal/placement"
)

// History is what earlier rounds have shown and a snapshot cannot. The zero value
// knows nothing. It never changes, and a restart may lose it without harm to a limit.
type History struct {
	// examples and unused are by group.
	examples map[string]*placement.NodeSample
	unused   map[string]unusedShare
	attempts map[podKey][]attempt
}

// History returns what the next Snapshot should carry.
func (r *Round) History() History {
	h := History{
		examples: map[string]*placement.NodeSample{},
		unused:   map[string]unusedShare{},
		attempts: make(map[podKey][]attempt, len(r.attempts)),
	}
	for pod, attempts := range r.attempts {
		h.attempts[pod] = slices.Clip(attempts)
	}
	if r.published == nil {
		return h
	}
	for _, g := range r.published.cluster.groups {
		h.examples[g.Name] = g.example
	}
	for name, s := range r.published.shares {
		switch {
		case r.granted[name] > 0:
		case s.nodes > 0:
			h.unused[name] = unusedShare{passed: true, forPods: s.forPods, stalled: len(r.granted) == 0}
		default:
			h.unused[name] = s.unused
		}
	}
	return h
}
