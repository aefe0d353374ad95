package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/internal/ledger"
	"github.com/quotamark/quotamark/quotaguard/internal/watch"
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
}

// Gate decides on and records every change of size. It is safe for concurrent use.
type Gate struct {
	config   Config
	quotas   *source.Reader
	client   kubernetes.Interface
	nodes    metadata.ResourceInterface
	reserver *reserver
	cache    *watch.Cache
	store    ledger.Store
	fleet    *fleet
	wake     chan struct{}

	// lock orders this process's use of the ledger, and guards the fields below.
	// Unlike a mutex, it lets a caller who has timed out stop waiting.
	lock  *semaphore.Weighted
	round *quotaguard.Round
	// rivalled is set once another provider has written the ledger in this round.
	rivalled bool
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
	client, err := kubernetes.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	quotas, err := source.NewReader(config.Cluster)
	if err != nil {
		return nil, err
	}
	names, err := metadata.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	// It has a rate limiter of its own, so that a grant never queues behind the patches.
	patcher, err := kubernetes.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	return &Gate{
		client:   client,
		reserver: newReserver(patcher),
		nodes:    names.Resource(corev1.SchemeGroupVersion.WithResource("nodes")),
		config:   config,
		quotas:   quotas,
		cache:    watch.New(client),
		store:    ledger.Store{ConfigMaps: client.CoreV1().ConfigMaps(config.Namespace)},
		fleet:    newFleet(config),
		wake:     make(chan struct{}, 1),
		lock:     semaphore.NewWeighted(1),
		round:    quotaguard.NewRound(nil),
	}, nil
}

// Start reads the ledger and fills the caches, which then run until ctx ends.
func (g *Gate) Start(ctx context.Context) error {
	// The ledger comes first: a name that has left it is by then among the objects.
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
	return g.cache.Start(ctx)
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
	list, err := g.nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list the Nodes: %w", err)
	}
	names := make(sets.Set[string], len(list.Items))
	for i := range list.Items {
		names.Insert(list.Items[i].Name)
	}
	return names, nil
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

	book, ledgerErr := g.readLedger(ctx)
	s, health := g.read(ctx, ledgerErr)
	s.History = g.round.History()
	// A standby refuses every request, so it must not invite any, guard or no guard.
	if !g.config.Leading() {
		s.Unreadable, s.Unguarded = ErrNotLeader, false
	}
	verdict := evaluate(s, book)
	g.round, g.rivalled = quotaguard.NewRound(verdict), false
	return Reading{verdict, health}, nil
}

// Look applies the rules and leaves the round as it is. It holds the lock only
// to read the ledger, so that a scrape of the metrics does not hold up a grant.
func (g *Gate) Look(ctx context.Context) (Reading, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return Reading{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	book, ledgerErr := g.readLedger(ctx)
	history := g.round.History()
	g.lock.Release(1)

	s, health := g.read(ctx, ledgerErr)
	s.History = history
	return Reading{evaluate(s, book), health}, nil
}

// read takes a snapshot once the ledger has been read, and says how each source fared.
func (g *Gate) read(ctx context.Context, ledgerErr error) (*quotaguard.Snapshot, map[string]error) {
	// The nodes come first, so that none is set against a quota older than its grant.
	s := g.snapshot()
	podsErr := g.fill(s)
	quotas := g.quotas.Read(ctx)
	s.Namespaces, s.Quotas, s.Unreadable = quotas.Namespaces, quotas.Quotas, cmp.Or(ledgerErr, quotas.Err(), podsErr)
	health := maps.Clone(quotas.Health)
	health["ledger"], health["pods"] = ledgerErr, podsErr
	return s, health
}

// snapshot has the groups' specs. Its caller adds the quotas, and fill the rest.
func (g *Gate) snapshot() *quotaguard.Snapshot {
	s := &quotaguard.Snapshot{Unguarded: g.config.Unguarded, AutoscalerFlags: g.config.AutoscalerFlags}
	for _, spec := range g.config.Groups {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: spec})
	}
	return s
}

func (g *Gate) fill(s *quotaguard.Snapshot) error {
	s.Now = time.Now()
	for i := range s.Groups {
		s.Groups[i].Instances, s.Groups[i].Unreadable = g.fleet.instances(s.Groups[i].Spec)
	}
	err := g.cache.Fill(s)
	s.Nodes = append(s.Nodes, g.fleet.unregisteredOfOtherGroups()...)
	return err
}
