// Package provider is Quotamark itself within the virtual engine: it asks the guard about each scale-up, and boots
// the nodes that are granted. With no cache that lags and no second replica, it needs no ledger.
package provider

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Config is what a Provider needs.
type Config struct {
	State    *state.State
	Timeline *timeline.Timeline
	// Record takes the footprints, and each refusal.
	Record func(recorder.Event)
	// Unguarded, Enforcement and AutoscalerFlags are as in a quotaguard.Snapshot.
	Unguarded       bool
	Enforcement     quotaguard.Enforcement
	AutoscalerFlags []string
	// Exhaustive works out each headroom from the whole cluster. Tests hold the shortcuts to its answers.
	Exhaustive bool
}

// Provider decides on and carries out each scale-up.
type Provider struct {
	config   Config
	state    *state.State
	timeline *timeline.Timeline
	round    *quotaguard.Round
	// refreshed is the snapshot that the round has started from.
	refreshed *quotaguard.Snapshot
	// groups is by a group's index.
	groups []groupStatus
	// booting holds the event at which each ordered node registers.
	booting map[*state.Node]*timeline.Event
	// reserved holds the nodes that have the reservation taint.
	reserved sets.Set[*state.Node]
	// contestedUntil is the end of the time in which pods over their quota may compete for nodes.
	contestedUntil time.Time

	pods podCache
	// fullState is the guard's own cache for full snapshots. tracker is for all else, and is nil until it is needed.
	fullState quotaguard.State
	tracker   *quotaguard.Tracker
}

type groupStatus struct {
	// published is the guard's verdict at the last Refresh that had the group.
	published quotaguard.GroupVerdict
	// granted counts its nodes so far, and so numbers the next.
	granted      int
	stockOutEnds time.Time
}

// New returns a Provider that follows the state's changes.
func New(config Config) *Provider {
	p := &Provider{
		config:   config,
		state:    config.State,
		timeline: config.Timeline,
		round:    quotaguard.NewRound(nil),
		groups:   make([]groupStatus, len(config.State.Groups)),
		booting:  map[*state.Node]*timeline.Event{},
		reserved: sets.New[*state.Node](),
	}
	p.pods.follow(&p.state.Events)
	p.followFootprints(&p.state.Events)
	p.state.Events.NodeDeleted.Subscribe(func(n *state.Node) {
		p.timeline.Cancel(p.booting[n])
		delete(p.booting, n)
		p.reserved.Delete(n)
	})
	return p
}

// Refresh applies the guard's rules to a snapshot, publishes the result for its groups, and starts a new round.
func (p *Provider) Refresh(s *quotaguard.Snapshot) *quotaguard.Verdict {
	verdict := quotaguard.Evaluate(s)
	p.round = quotaguard.NewRound(verdict)
	p.refreshed = s
	verdict = verdict.InEffect()
	for _, v := range verdict.Groups {
		p.groups[p.state.Group(v.Name).Index].published = v
	}
	return verdict
}

// MaxSize returns the maximum that the last Refresh has published for a group.
func (p *Provider) MaxSize(g *state.Group) int {
	published := &p.groups[g.Index].published
	return min(published.Size+published.Share, g.MaxSize)
}

// Limit returns what stopped a group from growing further at the last Refresh.
func (p *Provider) Limit(g *state.Group) quotaguard.Limit { return p.groups[g.Index].published.Limit }

// StockOut makes the nodes that a group is granted from now on fail, until the given time.
func (p *Provider) StockOut(g *state.Group, until time.Time) {
	if status := &p.groups[g.Index]; until.After(status.stockOutEnds) {
		status.stockOutEnds = until
	}
}

// IsOutOfStock reports whether the nodes that a group is granted now would fail.
func (p *Provider) IsOutOfStock(g *state.Group) bool {
	return p.timeline.Now().Before(p.groups[g.Index].stockOutEnds)
}

// Grant adds nodes to a group if the guard allows them all in the given snapshot. They register after the group's
// boot time.
func (p *Provider) Grant(g *state.Group, count int, s *quotaguard.Snapshot) error {
	approval, err := p.check(g, count, s)
	if err != nil {
		p.config.Record(recorder.Refused{Group: g.Name, Why: err.Error()})
		return err
	}
	if w := approval.Withheld; w != nil {
		p.config.Record(recorder.Withheld{Group: g.Name, Nodes: w.Withheld(), Why: w.Error()})
	}
	status := &p.groups[g.Index]
	approval.Nodes = ledger.NamesFrom(g.Name, status.granted, count)
	status.granted += count
	p.round.Granted(approval)
	if approval.Reserve {
		p.MarkContested()
	}

	order := state.NodeOrder{Group: g, Names: approval.Nodes}
	if p.IsOutOfStock(g) {
		order.Failure = ledger.OutOfStock()
		p.state.OrderNodes(order)
		return nil
	}
	for _, n := range p.state.OrderNodes(order) {
		p.booting[n] = p.timeline.After(g.BootTime, timeline.Arrival, func() {
			delete(p.booting, n)
			if approval.Reserve {
				p.registerReserved(n, approval.Nodes[0])
			} else {
				p.state.RegisterNode(n)
			}
		})
	}
	return nil
}

// check asks the guard about a scale-up.
func (p *Provider) check(g *state.Group, count int, s *quotaguard.Snapshot) (quotaguard.Approval, error) {
	switch {
	case p.config.Enforcement.Observe:
		// Pods over their quota then go unnoticed, and a partial snapshot is not exact for those.
		return p.round.Check(p.FullSnapshot(), g.Name, count)
	case s == p.refreshed:
		return p.round.CheckUnchanged(g.Name, count)
	}
	return p.round.Check(s, g.Name, count)
}

// WhyFitsNoGroup returns the guard's explanation for a class that has no feasible group.
func (p *Provider) WhyFitsNoGroup(class *state.PodClass) string {
	s := p.PartialSnapshot(p.state.Groups, nil)
	s.Pods = []*quotaguard.Pod{p.pods.readPending(class)}
	for _, wait := range quotaguard.Evaluate(s).Waiting() {
		return wait.Detail
	}
	return ""
}
