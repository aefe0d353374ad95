package gate

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

const (
	// readTimeout leaves time to answer within cluster-autoscaler's 5 seconds.
	readTimeout = 3 * time.Second
	// startTimeout bounds the first read of the ledger.
	startTimeout = 30 * time.Second
)

// ErrNotLeader is why a replica that is standing by grants nothing.
var ErrNotLeader = errors.New("this replica is not the leader")

// Inventory tells a Guard which groups and nodes there are. It must count a node at every moment from its grant
// until it is gone, however far a cache lags. It must be safe for concurrent use.
type Inventory interface {
	// Specs lists the groups.
	Specs() []*nodegroup.Spec
	// Sync gives it each new version of the ledger, in order.
	Sync(l *ledger.Ledger)
	// Groups returns the groups with their nodes, from caches and from the ledger.
	Groups() []quotaguard.Group
	// FreshGroups is like Groups, but first checks the nodes of the groups in verify against their source. For those
	// in withLeftovers it also looks for nodes that have outlived their removal.
	FreshGroups(ctx context.Context, verify, withLeftovers []string) ([]quotaguard.Group, error)
	// UngroupedNodes returns the Nodes that belong to no group and have yet to register.
	UngroupedNodes() []*corev1.Node
	// CancelOutdated removes from a ledger the grants that Groups does not count.
	CancelOutdated(ctx context.Context, l *ledger.Ledger)
	// MaxGrant returns how many more nodes of a group can be recorded and tracked, and the limit on that.
	MaxGrant(group *quotaguard.Group, room ledger.Capacity) (int, quotaguard.Limit)
}

// GuardOptions holds the settings of a Guard.
type GuardOptions struct {
	// Leading reports whether this replica may grant.
	Leading func() bool
	// Unguarded leaves maxSize as the only limit.
	Unguarded bool
	// AutoscalerFlags is cluster-autoscaler's command line.
	AutoscalerFlags []string
	quotaguard.Enforcement
	// StartsWithoutLedger lets Start succeed although the ledger cannot be read.
	StartsWithoutLedger bool
	// Withheld, if set, is called for each recorded request that the rules would have refused, were they enforced.
	Withheld func(*quotaguard.RefusalError)
}

// Guard applies the rules to a live cluster, and records its grants in the ledger. It is safe for concurrent use.
type Guard struct {
	cluster   *access.Cluster
	inventory Inventory
	options   GuardOptions

	// lock orders this process's use of the ledger, and guards the fields below.
	// Unlike a mutex, it lets a caller that has timed out stop waiting.
	lock *semaphore.Weighted
	// ledgerVersion is the version that was last read or written.
	ledgerVersion string
	round         *quotaguard.Round
	// otherWriter is set once another provider has written the ledger in this round.
	otherWriter bool
	// refused is set once a request has been refused in this round, which may mean that the watch of the quotas lags.
	refused bool
}

// NewGuard returns a Guard that is not yet started.
func NewGuard(cluster *access.Cluster, inventory Inventory, options GuardOptions) *Guard {
	return &Guard{
		cluster:   cluster,
		inventory: inventory,
		options:   options,
		lock:      semaphore.NewWeighted(1),
		round:     quotaguard.NewRound(nil),
	}
}

// Start reads the ledger and then fills the cluster's caches, which run until ctx ends.
func (g *Guard) Start(ctx context.Context) error {
	first, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := g.View(first, func(*ledger.Ledger) {}); err != nil && !g.options.StartsWithoutLedger {
		return err
	}
	go g.cluster.Quotas.Watch(ctx)
	return g.cluster.Cache.Start(ctx)
}

// Reading is a verdict, with the health of what it was read from.
type Reading struct {
	*quotaguard.Verdict
	// Health has an entry for each source, which is nil if that could be read.
	Health map[string]error
	// Held counts, by group of real nodes, those that a hold charges and the provider does not show.
	Held map[string]int
	// Unmatched warns of the rules and budgets that apply to no group of real nodes.
	Unmatched []string
}

// Refresh applies the rules and starts a new round: until the next Refresh, a
// pod that binds does not undo the headroom that this one shows.
func (g *Guard) Refresh(ctx context.Context) (Reading, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return Reading{}, err
	}
	defer g.lock.Release(1)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	readQuotas := g.cluster.Quotas.Read
	if !g.refused {
		// A watch may lag in any case, so the cached quotas need not wait for the ledger and the nodes.
		cached := make(chan source.Reading, 1)
		go func() { cached <- g.cluster.Quotas.Cached(ctx) }()
		readQuotas = func(context.Context) source.Reading { return <-cached }
	}
	l, ledgerErr := g.readLedger(ctx)
	s, health := g.cachedSnapshot(ctx, ledgerErr, readQuotas)
	s.History = g.round.History()
	// A standby refuses every request, so it must not invite any, even with the guard off.
	if !g.options.Leading() {
		s.Unreadable = ErrNotLeader
		s.Unguarded = false
		s.Enforcement = quotaguard.Enforcement{}
	}
	verdict := g.evaluate(s, l)
	g.round = quotaguard.NewRound(verdict)
	g.otherWriter = false
	g.refused = false
	return Reading{Verdict: verdict, Health: health}, nil
}

// Peek applies the rules to freshly listed quotas, and does not start a new round. It holds the lock only to read
// the ledger, so that a metrics scrape does not delay a grant.
func (g *Guard) Peek(ctx context.Context) (Reading, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return Reading{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	l, ledgerErr := g.readLedger(ctx)
	history := g.round.History()
	g.lock.Release(1)

	s, health := g.cachedSnapshot(ctx, ledgerErr, g.cluster.Quotas.Read)
	s.History = history
	return Reading{Verdict: g.evaluate(s, l), Health: health}, nil
}

// evaluate applies the rules, and caps each headroom at what can be recorded. l is nil if the ledger could not be
// read.
func (g *Guard) evaluate(s *quotaguard.Snapshot, l *ledger.Ledger) *quotaguard.Verdict {
	verdict := quotaguard.Evaluate(s)
	room := cmp.Or(l, &ledger.Ledger{}).Capacity()
	for i := range verdict.Groups {
		group := &verdict.Groups[i]
		if nodes, limit := g.inventory.MaxGrant(&s.Groups[i], room); nodes < group.Headroom {
			group.Headroom = nodes
			group.Share = min(group.Share, nodes)
			group.Limit = limit
		}
	}
	return verdict
}
