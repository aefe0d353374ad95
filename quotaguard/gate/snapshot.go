package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// cachedSnapshot takes a snapshot from the caches, and returns each source's error. The ledger must have been read
// just before, and ledgerErr is the error of that read.
func (g *Guard) cachedSnapshot(
	ctx context.Context, ledgerErr error, readQuotas func(context.Context) source.Reading,
) (*quotaguard.Snapshot, map[string]error) {
	// Read the nodes first, so that a quota which is listed is no older than any of their grants.
	s := g.newSnapshot()
	s.Groups = g.inventory.Groups()
	podsErr := g.fillFromCache(s)
	quotas := readQuotas(ctx)
	quotas.Fill(s)
	s.Unreadable = cmp.Or(ledgerErr, quotas.Err(), podsErr)
	health := maps.Clone(quotas.Health)
	health["ledger"] = ledgerErr
	health["pods"] = podsErr
	return s, health
}

// FreshSnapshot reads everything that a group's ceiling depends on from the API server. Call it only within Update:
// the ledger must have been read just before, so that a node which has left the ledger is sure to be listed.
func (g *Guard) FreshSnapshot(ctx context.Context, group *nodegroup.Spec) *quotaguard.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	quotas := g.cluster.Quotas.Read(ctx)
	s := g.newSnapshot()
	quotas.Fill(s)
	s.History = g.round.History()
	var all []string
	for _, spec := range g.inventory.Specs() {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: spec})
		all = append(all, spec.Name)
	}

	sharing := quotaguard.GroupsSharingLimits(s, group.Name)
	verify := sharing
	if g.otherWriter {
		verify = all
	}
	// A tenant's node that was cancelled before the caches showed it can outlive its removal unnoticed. The inventory
	// is read first and the Nodes last, in the order in which they create each other, so that none is missed.
	var withLeftovers []string
	if group.Dedicated() {
		withLeftovers = sharing
	}
	groups, groupsErr := g.inventory.FreshGroups(ctx, verify, withLeftovers)
	s.Groups = groups
	s.Unreadable = cmp.Or(quotas.Err(), groupsErr, g.fillFromCache(s))
	if s.Unreadable == nil && group.Dedicated() {
		s.Unreadable = g.addUncachedNodes(ctx, s, sharing)
	}
	return s
}

func (g *Guard) newSnapshot() *quotaguard.Snapshot {
	return &quotaguard.Snapshot{
		Unguarded: g.options.Unguarded, Enforcement: g.options.Enforcement, AutoscalerFlags: g.options.AutoscalerFlags,
	}
}

// fillFromCache gives a snapshot the time, the pods, the Nodes and the other watched objects.
func (g *Guard) fillFromCache(s *quotaguard.Snapshot) error {
	s.Now = g.cluster.Clock.Now()
	err := g.cluster.Cache.Fill(s)
	s.Nodes = append(s.Nodes, g.inventory.UngroupedNodes()...)
	return err
}

// addUncachedNodes adds the Nodes that have the label of one of the groups' tenants and that the snapshot lacks.
func (g *Guard) addUncachedNodes(ctx context.Context, s *quotaguard.Snapshot, groups []string) error {
	tenants := sets.New[string]()
	for _, group := range s.Groups {
		if slices.Contains(groups, group.Name) {
			tenants.Insert(group.Tenant.Name())
		}
	}
	selector := fmt.Sprintf("%s in (%s)", nodegroup.TenantLabel, strings.Join(sets.List(tenants), ","))
	unknown, err := g.cluster.Nodes.Names(ctx, selector)
	if err != nil {
		return err
	}
	for _, node := range s.Nodes {
		unknown.Delete(node.Name)
	}
	for _, group := range s.Groups {
		for _, instance := range group.Instances {
			unknown.Delete(instance.NodeName)
		}
	}
	for name := range unknown {
		switch node, err := g.cluster.Nodes.Get(ctx, name); {
		case err == nil:
			s.Nodes = append(s.Nodes, node)
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("cannot read a Node: %w", err)
		}
	}
	return nil
}
