// Package metrics exports what the guard sees and decides to Prometheus, from serve or from inside
// cluster-autoscaler. Users rely on the metrics' names, so do not change them.
package metrics

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// The reasons for a refusal that are not a quotaguard.Rule.
const (
	reasonNotLeader = "notLeader"
	reasonError     = "error"
)

// counters counts the decisions on scale-ups.
type counters struct {
	grants, nodes, refusals, withheld *prometheus.CounterVec
	// groups holds the names of the groups whose counters exist.
	groups sync.Map
}

// RegisterCounters registers the counters of scale-ups, and returns the observer that updates them.
func RegisterCounters(registerer prometheus.Registerer) cloudprovider.Observer {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	c := &counters{
		grants:   counter("quotamark_grants_total", "Scale-ups that were granted.", "group"),
		nodes:    counter("quotamark_granted_nodes_total", "Nodes that were granted.", "group"),
		refusals: counter("quotamark_refusals_total", "Scale-ups that were refused, by reason.", "group", "reason"),
		withheld: counter("quotamark_withheld_nodes_total",
			"Nodes that were granted only because the mode is observe, by reason.", "group", "reason"),
	}
	return cloudprovider.Observer{Refreshed: c.refreshed, Decided: c.decided, Withheld: c.countWithheld}
}

// refreshed starts each new group's counters at 0, since one that appears with its first event hides that from rate().
func (c *counters) refreshed(reading gate.Reading) {
	for _, group := range reading.Groups {
		if _, isKnown := c.groups.LoadOrStore(group.Name, true); isKnown {
			continue
		}
		c.grants.WithLabelValues(group.Name)
		c.nodes.WithLabelValues(group.Name)
		c.refusals.WithLabelValues(group.Name, reasonNotLeader)
		c.refusals.WithLabelValues(group.Name, reasonError)
		for _, rule := range []quotaguard.Rule{
			quotaguard.Ceiling, quotaguard.Budget, quotaguard.Demand, quotaguard.MaxSize, quotaguard.NoTenant,
			quotaguard.Unreadable,
		} {
			c.refusals.WithLabelValues(group.Name, string(rule))
			c.withheld.WithLabelValues(group.Name, string(rule))
		}
	}
}

// decided counts a scale-up request as granted, or as refused for the reason in err.
func (c *counters) decided(group string, count int, err error) {
	refusal, refused := errors.AsType[*quotaguard.RefusalError](err)
	switch {
	case err == nil:
		c.grants.WithLabelValues(group).Inc()
		c.nodes.WithLabelValues(group).Add(float64(count))
	case refused:
		c.refusals.WithLabelValues(group, string(refusal.Limit.Rule)).Inc()
	case errors.Is(err, gate.ErrNotLeader):
		c.refusals.WithLabelValues(group, reasonNotLeader).Inc()
	default:
		c.refusals.WithLabelValues(group, reasonError).Inc()
	}
}

func (c *counters) countWithheld(refusal *quotaguard.RefusalError) {
	c.withheld.WithLabelValues(refusal.Group, string(refusal.Limit.Rule)).Add(float64(refusal.Withheld()))
}
