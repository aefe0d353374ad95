package gate

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate/internal/fleet"
)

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
	quotaguard.Enforcement
	// Withheld is as in GuardOptions.
	Withheld func(*quotaguard.RefusalError)
	// AutoscalerFlags is cluster-autoscaler's command line.
	AutoscalerFlags []string
	// Kueue is Kueue's Configuration, which package builder reads. Nil means Kueue's defaults.
	Kueue *kueue.Configuration

	// Access replaces Cluster and Namespace in this module's own tests and engines. Leave it nil.
	Access *access.Cluster
}

// Gate guards groups of simulated nodes, and creates and deletes those nodes. It is safe for concurrent use.
type Gate struct {
	config     Config
	guard      *Guard
	fleet      *fleet.Fleet
	reconciler *fleet.Reconciler
	reserver   *reserver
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
		cluster, err = access.Connect(config.Cluster, config.Namespace, config.AutoscalerFlags, config.Kueue)
		if err != nil {
			return nil, err
		}
	}
	nodes := fleet.New(config.Groups, config.Backends, cluster.Clock)
	guard := NewGuard(cluster, nodes, GuardOptions{
		Leading:         config.Leading,
		Unguarded:       config.Unguarded,
		AutoscalerFlags: config.AutoscalerFlags,
		Enforcement:     config.Enforcement,
		Withheld:        config.Withheld,
	})
	return &Gate{
		config:     config,
		guard:      guard,
		fleet:      nodes,
		reconciler: fleet.NewReconciler(nodes, guard, config.Leading),
		reserver:   newReserver(cluster, guard),
	}, nil
}

// Start reads the ledger and fills the caches, which then run until ctx ends.
func (g *Gate) Start(ctx context.Context) error {
	// The guard reads the ledger first, so that a node which has left it is sure to be in the backends' caches.
	if err := g.guard.Start(ctx); err != nil {
		return err
	}
	for _, backend := range g.config.Backends {
		if err := backend.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Run carries out the ledger's grants and removals while this replica leads, until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() {
		// Check the RBAC permission now, so that a missing one is logged at startup and not when it is first needed.
		g.reserver.mayPatchPods(ctx)
		g.reconciler.RepeatWhileLeading(ctx, g.reserver.reconcile)
	})
	g.reconciler.Run(ctx)
}

// Refresh applies the rules and starts a new round. See Guard.Refresh.
func (g *Gate) Refresh(ctx context.Context) (Reading, error) { return g.guard.Refresh(ctx) }

// Peek applies the rules without starting a new round. See Guard.Peek.
func (g *Gate) Peek(ctx context.Context) (Reading, error) { return g.guard.Peek(ctx) }

// Grant adds count nodes to a group, all or none. It returns once the grant is
// recorded. A request that does not fit gives a *quotaguard.RefusalError.
func (g *Gate) Grant(ctx context.Context, group *nodegroup.Spec, count int) error {
	defer g.reconciler.Wake()
	return g.guard.Approve(ctx, group, count, func(l *ledger.Ledger, approval *quotaguard.Approval) {
		approval.Nodes = ledger.NewNames(group.Name, count)
		approval.Reserve = approval.Reserve && g.reserver.mayPatchPods(ctx)
		g.fleet.RecordGrant(l, group, approval)
	})
}

// Release removes the nodes that choose picks from a group's present instances. The choice and its record are one
// step, so a rule about the group's size holds against concurrent calls. The nodes leave the group's size at once,
// and its footprint when they are gone.
func (g *Gate) Release(
	ctx context.Context, group *nodegroup.Spec, choose func([]nodegroup.Instance) ([]nodegroup.Instance, error),
) error {
	defer g.reconciler.Wake()
	_, err := g.guard.Update(ctx, func(l *ledger.Ledger) (bool, error) {
		chosen, err := choose(g.Instances(group))
		if err != nil {
			return false, err
		}
		return len(chosen) > 0, fleet.RecordRemovals(l, group, chosen)
	})
	return err
}

// Groups returns the groups' specs, which are the only ones that its other methods take.
func (g *Gate) Groups() []*nodegroup.Spec { return g.config.Groups }

// Instances lists a group's nodes, from their grant until they are gone.
func (g *Gate) Instances(group *nodegroup.Spec) []nodegroup.Instance {
	instances, _ := g.fleet.Instances(group) // the error stops growth, not reading
	return instances
}

// GroupOf finds a node's group by the Node's name, without asking the API server.
func (g *Gate) GroupOf(nodeName string) (string, bool) { return g.fleet.GroupOf(nodeName) }

// Registered asks the API server for the names of all Nodes, which a cache may be late to show.
func (g *Gate) Registered(ctx context.Context) (sets.Set[string], error) {
	return g.guard.cluster.Nodes.Names(ctx, "")
}
