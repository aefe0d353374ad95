package guarded

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// DefaultHoldTimeout is longer than any of cluster-autoscaler's providers caches a target size, and shorter than the
// autoscaler's first backoff, after which it asks for a failed group again.
const DefaultHoldTimeout = 3 * time.Minute

// Config is what a Guard needs. Package builder makes one from a configuration file.
type Config struct {
	Upstream Upstream
	// Parallelism is how many groups of the Upstream may be read at once. The default is 1.
	Parallelism int
	// Rules are tried in order. A group that none matches is shared.
	Rules   []Rule
	Budgets []nodegroup.Budget
	// HoldTimeout is how long a hold lasts whose size the provider never shows. The default is DefaultHoldTimeout.
	HoldTimeout time.Duration

	// Cluster has the quotas, the pods and the ledger.
	Cluster *access.Cluster
	// Options' Leading may be nil, which means always. Its Withheld and StartsWithoutLedger are replaced.
	Options   gate.GuardOptions
	Observers cloudprovider.Observers
}

// Guard applies the rules to the groups of an upstream provider. It is safe for concurrent use.
type Guard struct {
	config    Config
	gate      *gate.Guard
	inventory *inventory
	// published is what the last Refresh has decided. It is nil while nothing could limit any group.
	published atomic.Pointer[published]
	// unspent holds, by group, an approval whose atomic call the provider does not implement.
	unspent sync.Map
}

// published is the result of one Refresh.
type published struct {
	// groups has the groups that the Refresh has seen.
	groups map[string]publishedGroup
}

// publishedGroup is how far a group may grow, if it is limited.
type publishedGroup struct {
	isLimited bool
	maxSize   int
	// isRead is set if its target size, which maxSize is counted from, is known.
	isRead bool
}

// New returns a Guard that is not yet started.
func New(config Config) *Guard {
	config.HoldTimeout = cmp.Or(config.HoldTimeout, DefaultHoldTimeout)
	if config.Options.Leading == nil {
		config.Options.Leading = func() bool { return true }
	}
	config.Options.Withheld = config.Observers.Withheld
	config.Options.StartsWithoutLedger = config.Options.Observe || config.Options.IgnoreFailures
	g := &Guard{config: config}
	g.inventory = newInventory(&g.config)
	g.gate = gate.NewGuard(config.Cluster, g.inventory, config.Options)
	// Until the first Refresh no group is known, and so none has room.
	if !config.Options.Unguarded {
		g.published.Store(&published{})
	}
	return g
}

// Start reads the ledger and fills the cluster's caches, which run until ctx ends. It does not call the provider.
func (g *Guard) Start(ctx context.Context) error { return g.gate.Start(ctx) }

// maxOwnTime bounds the guard's own work within a call that has no deadline.
const maxOwnTime = 30 * time.Second

// withShare returns a context that has a fraction of the time that is left of ctx, so that the guard's own work leaves
// the provider time to answer.
func withShare(ctx context.Context, fraction float64) (context.Context, context.CancelFunc) {
	limit := maxOwnTime
	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		limit = min(limit, time.Duration(fraction*float64(time.Until(deadline))))
	}
	return context.WithTimeout(ctx, limit)
}

// mayLimit reports whether anything could limit a group: a budget, a rule, a quota or a queue that limits pods, or a
// source that cannot be read.
func (g *Guard) mayLimit(ctx context.Context, readQuotas func(context.Context) source.Reading) bool {
	if g.config.Options.Unguarded {
		return false
	}
	if len(g.config.Budgets)+len(g.config.Rules) > 0 {
		return true
	}
	ctx, cancel := withShare(ctx, 0.5)
	defer cancel()
	quotas := readQuotas(ctx)
	var limits quotaguard.Snapshot
	quotas.Fill(&limits)
	return quotas.Err() != nil || quotaguard.LimitsPods(&limits)
}

// Refresh calls the provider's own Refresh, and returns its error. If there is none, it reads the provider's groups,
// ends the holds that they show, and decides each group's Bounds. A group whose limits are unknown gets no room.
func (g *Guard) Refresh(ctx context.Context, call Call) error {
	g.unspent.Clear()
	err := call(ctx)
	g.inventory.setRefreshError(err)
	if err == nil {
		g.refresh(ctx)
	}
	return err
}

func (g *Guard) refresh(ctx context.Context) {
	holds := g.inventory.openHolds()
	if len(holds) == 0 && !g.mayLimit(ctx, g.config.Cluster.Quotas.Cached) {
		g.published.Store(nil)
		return
	}
	readAt := g.config.Cluster.Clock.Now()
	readErr := g.readEverything(ctx)
	// A provider may take longer than it was given, so the guard's own time starts only now.
	ctx, cancel := withShare(ctx, 0.8)
	defer cancel()
	if readErr == nil {
		g.endHolds(ctx, holds, readAt)
	}
	targets := g.inventory.targets()
	reading, err := g.gate.Refresh(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot apply the rules")
		g.published.Store(&published{})
		return
	}
	g.publish(reading.Verdict, targets)
	g.config.Observers.Refreshed(g.complete(reading))
}

// readEverything reads all of each group, in at most half of the time that is left.
func (g *Guard) readEverything(ctx context.Context) error {
	ctx, cancel := withShare(ctx, 0.5)
	defer cancel()
	return g.inventory.read(ctx, func(string) depth { return everything })
}

// endHolds removes from the ledger those of the holds that the read at readAt has ended.
func (g *Guard) endHolds(ctx context.Context, holds []ledger.Hold, readAt time.Time) {
	ended := g.inventory.endedHolds(holds, readAt)
	g.inventory.forgetUnwritten(ended)
	if len(ended) == 0 || !g.config.Options.Leading() {
		return
	}
	_, err := g.gate.Update(ctx, func(l *ledger.Ledger) (bool, error) {
		before := len(l.Holds)
		l.Holds = slices.DeleteFunc(l.Holds, func(hold ledger.Hold) bool { return ended.Has(hold.ID) })
		return len(l.Holds) < before, nil
	})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot end holds; the next Refresh tries again")
	}
}

// publish sets each group's maximum to its share of the headroom on top of the target size that cluster-autoscaler
// sees. A held size is left out, or the autoscaler would ask for the nodes of a lagging target again.
func (g *Guard) publish(verdict *quotaguard.Verdict, targets map[string]int) {
	next := &published{groups: make(map[string]publishedGroup, len(verdict.Groups))}
	for i, spec := range verdict.Specs() {
		v := &verdict.Groups[i]
		share := v.Share
		if spec.Upstream.ZeroOrMax && v.Size+share < spec.MaxSize {
			share = 0
		}
		target, isRead := targets[v.Name]
		next.groups[v.Name] = publishedGroup{isLimited: v.IsLimited, maxSize: target + share, isRead: isRead}
	}
	g.published.Store(next)
}

// Bounds returns the minimum and the maximum size to show cluster-autoscaler, given the provider's own. A group that
// has appeared since the last Refresh has no room until the next, unless failures are ignored.
func (g *Guard) Bounds(id string, minSize, maxSize int) (int, int) {
	last := g.published.Load()
	if last == nil || g.config.Options.Observe {
		return minSize, maxSize
	}
	if group, isKnown := last.groups[id]; group.isLimited || (!isKnown && !g.config.Options.IgnoreFailures) {
		// With a lower minimum, the autoscaler would remove the nodes of a group that is larger than is known.
		if !group.isRead {
			return minSize, minSize
		}
		maxSize = min(maxSize, group.maxSize)
		minSize = min(minSize, maxSize)
	}
	return minSize, maxSize
}

// Peek applies the rules to the groups as the last Refresh has read them. It does not call the provider.
func (g *Guard) Peek(ctx context.Context) (gate.Reading, error) {
	reading, err := g.gate.Peek(ctx)
	if err != nil {
		return reading, err
	}
	return g.complete(reading), nil
}

// Inspect reads the provider's groups and applies the rules, for a caller that is not an autoscaler. It changes
// nothing.
func (g *Guard) Inspect(ctx context.Context) (gate.Reading, error) {
	if err := g.readEverything(ctx); err != nil {
		return gate.Reading{}, err
	}
	return g.Peek(ctx)
}

// complete adds what only this package knows to a reading.
func (g *Guard) complete(reading gate.Reading) gate.Reading {
	err := g.inventory.health()
	reading.Health["upstream"] = err
	reading.Held = g.inventory.heldNodes()
	if err == nil && g.inventory.hasBeenRead() {
		specs := reading.Specs()
		reading.Unmatched = slices.Concat(
			unusedRules(g.config.Rules, specs), nodegroup.UnusedBudgets(g.config.Budgets, specs))
	}
	return reading
}
