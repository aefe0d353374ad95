package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// readTimeout leaves time to answer within cluster-autoscaler's 5 seconds.
const readTimeout = 3 * time.Second

// ErrNotLeader is why a replica that is standing by grants nothing.
var ErrNotLeader = errors.New("this replica is not the leader")

// Config is what a Gate needs.
type Config struct {
	// Cluster has the quotas and pods, and in Namespace the ledger.
	Cluster   *rest.Config
	Namespace string
	Groups    []*nodegroup.Spec
	// Backends has an entry for each group's Backend.
	Backends map[string]nodegroup.Backend
	// Leading reports whether this replica may grant and create. Nil means always.
	Leading func() bool
	// Unguarded leaves maxSize as the only limit.
	Unguarded bool
	// AutoscalerFlags is cluster-autoscaler's command line.
	AutoscalerFlags []string

	// Access stands in for Cluster and Namespace, for this module's own tests and engines. Leave it nil.
	Access *access.Cluster
}

// Gate decides on and records every change of size. It is safe for concurrent use.
type Gate struct {
	config   Config
	cluster  *access.Cluster
	clock    clock.Clock
	fleet    *fleet
	reserver *reserver
	wake     chan struct{}

	// lock orders this process's use of the ledger, and guards the fields below.
	// Unlike a mutex, it lets a caller who has timed out stop waiting.
	lock  *semaphore.Weighted
	round *quotaguard.Round
	// otherWriter is set once another provider has written the ledger in this round.
	otherWriter bool
	// refused is set once a request has been refused in this round. The watch of the quotas may be behind.
	refused bool
}

// New returns a Gate that is not yet started.
func New(config Config) (*Gate, error) {
	if config.Leading == nil {
		config.Leading = func() bool { return true }
	}
	for _, group := range config.Groups {
		if config.Backends[group.Backend] == nil {
			return nil, fmt.Errorf("group %s: no backend is named %q", group.Name, group.Backend)
		}
	}
	cluster := config.Access
	if cluster == nil {
		var err error
		if cluster, err = access.Connect(config.Cluster, config.Namespace, config.AutoscalerFlags); err != nil {
			return nil, err
		}
	}
	return &Gate{
		config:   config,
		cluster:  cluster,
		clock:    cluster.Clock,
		fleet:    newFleet(config, cluster.Clock),
		reserver: newReserver(cluster.Patcher, cluster.Clock),
		wake:     make(chan struct{}, 1),
		lock:     semaphore.NewWeighted(1),
		round:    quotaguard.NewRound(nil),
	}, nil
}

// Start reads the ledger and fills the caches, which then run until ctx ends.
func (g *Gate) Start(ctx context.Context) error {
	// Read the ledger first, so that a node which has left it is sure to be in the caches.
	first, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err := g.readLedger(first); err != nil {
		return err
	}
	for _, backend := range g.config.Backends {
		if err := backend.Start(ctx); err != nil {
			return err
		}
	}
	go g.cluster.Quotas.Watch(ctx)
	return g.cluster.Cache.Start(ctx)
}

// Groups returns the groups' specs, which are the only ones that its other methods take.
func (g *Gate) Groups() []*nodegroup.Spec { return g.config.Groups }

// Instances lists a group's nodes, from their grant until they are gone.
func (g *Gate) Instances(group *nodegroup.Spec) []nodegroup.Instance {
	instances, _ := g.fleet.instances(group) // the error stops growth, not reading
	return instances
}

// GroupOf finds a node's group by the Node's name, without asking the API server.
func (g *Gate) GroupOf(nodeName string) (string, bool) { return g.fleet.groupOf(nodeName) }

// Registered asks the API server for the names of all Nodes, which a cache may be late to show.
func (g *Gate) Registered(ctx context.Context) (sets.Set[string], error) {
	return g.cluster.Nodes.Names(ctx, "")
}

// Reading is a verdict, with the health of what it was read from.
type Reading struct {
	*quotaguard.Verdict
	// Health has an entry for each source, which is nil if that could be read.
	Health map[string]error
}

// Refresh applies the rules and starts a new round: until the next Refresh, a
// pod that binds does not undo the headroom that this one shows.
func (g *Gate) Refresh(ctx context.Context) (Reading, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return Reading{}, err
	}
	defer g.lock.Release(1)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	readQuotas := g.cluster.Quotas.Read
	if !g.refused {
		// A watch may lag in any case, so these need not wait for the ledger and the nodes.
		cached := make(chan source.Reading, 1)
		go func() { cached <- g.cluster.Quotas.Cached(ctx) }()
		readQuotas = func(context.Context) source.Reading { return <-cached }
	}
	book, ledgerErr := g.readLedger(ctx)
	s, health := g.read(ctx, ledgerErr, readQuotas)
	s.History = g.round.History()
	// A standby refuses every request, so it must not invite any, guard or no guard.
	if !g.config.Leading() {
		s.Unreadable, s.Unguarded = ErrNotLeader, false
	}
	verdict := evaluate(s, book)
	g.round = quotaguard.NewRound(verdict)
	g.otherWriter, g.refused = false, false
	return Reading{verdict, health}, nil
}

// Peek applies the rules to freshly listed quotas, and does not start a new round. It holds the lock only to read
// the ledger, so that a metrics scrape does not delay a grant.
func (g *Gate) Peek(ctx context.Context) (Reading, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return Reading{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	book, ledgerErr := g.readLedger(ctx)
	history := g.round.History()
	g.lock.Release(1)

	s, health := g.read(ctx, ledgerErr, g.cluster.Quotas.Read)
	s.History = history
	return Reading{evaluate(s, book), health}, nil
}

// read takes a snapshot after the ledger has been read, and returns each source's error.
func (g *Gate) read(
	ctx context.Context, ledgerErr error, readQuotas func(context.Context) source.Reading,
) (*quotaguard.Snapshot, map[string]error) {
	// Read the nodes first, so that a quota which is listed is no older than any of their grants.
	s := g.snapshot()
	podsErr := g.fill(s)
	quotas := readQuotas(ctx)
	quotas.Fill(s)
	s.Unreadable = cmp.Or(ledgerErr, quotas.Err(), podsErr)
	health := maps.Clone(quotas.Health)
	health["ledger"], health["pods"] = ledgerErr, podsErr
	return s, health
}

// snapshot returns a Snapshot with only the groups' specs. The caller adds the quotas, and fill adds the rest.
func (g *Gate) snapshot() *quotaguard.Snapshot {
	s := &quotaguard.Snapshot{Unguarded: g.config.Unguarded, AutoscalerFlags: g.config.AutoscalerFlags}
	for _, spec := range g.config.Groups {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: spec})
	}
	return s
}

func (g *Gate) fill(s *quotaguard.Snapshot) error {
	s.Now = g.clock.Now()
	var groups errgroup.Group
	groups.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(s.Groups, 16) {
		groups.Go(func() error {
			for i := range some {
				some[i].Instances, some[i].Unreadable = g.fleet.instances(some[i].Spec)
			}
			return nil
		})
	}
	_ = groups.Wait() // each group has its own error
	err := g.cluster.Cache.Fill(s)
	s.Nodes = append(s.Nodes, g.fleet.unregisteredOfOtherGroups()...)
	return err
}
