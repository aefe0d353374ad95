package quotaguard

import (
	"slices"

	"github.com/quotamark/quotamark/internal/placement"
)

// History is what earlier rounds have shown and a snapshot cannot. The zero value
// knows nothing. It never changes, and a restart may lose it without harm to a limit.
type History struct {
	// samples holds each group's last node sample, which outlasts its nodes.
	samples map[string]*placement.NodeSample
	// unused holds, by group, the shares that cluster-autoscaler did not take.
	unused map[string]unusedShare
	// attempts holds the nodes that each pod has justified while pods over their quota could take them.
	attempts map[podKey][]attempt
}

// History returns what the next Snapshot should carry.
func (r *Round) History() History {
	h := History{
		samples:  map[string]*placement.NodeSample{},
		unused:   map[string]unusedShare{},
		attempts: make(map[podKey][]attempt, len(r.attempts)),
	}
	for pod, attempts := range r.attempts {
		h.attempts[pod] = slices.Clip(attempts)
	}
	if r.published == nil {
		return h
	}
	for i, g := range r.published.measured.tenancy.groups {
		h.samples[g.Name] = r.published.measured.samples.byGroup[i]
	}
	for name, s := range r.published.shares {
		switch {
		case r.granted[name] > 0:
		case s.nodes > 0:
			h.unused[name] = unusedShare{skipped: true, forPods: s.forPods, stalled: len(r.granted) == 0}
		default:
			h.unused[name] = s.unused
		}
	}
	return h
}
