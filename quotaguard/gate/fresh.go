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
)

// freshSnapshot reads everything that a group's ceiling depends on from the API server. The ledger must have been
// read just before, so that a node which has left the ledger is sure to be listed as an object.
func (g *Gate) freshSnapshot(ctx context.Context, group *nodegroup.Spec) *quotaguard.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	quotas := g.cluster.Quotas.Read(ctx)
	s := g.snapshot()
	quotas.Fill(s)
	s.History = g.round.History()

	sharing := quotaguard.GroupsSharingLimits(s, group.Name)
	concerned := sharing
	if g.otherWriter {
		concerned = slices.Collect(maps.Keys(g.fleet.groups))
	}
	objects, verifyErr := g.fleet.verify(ctx, concerned)
	s.Unreadable = cmp.Or(quotas.Err(), verifyErr, g.fill(s))
	if s.Unreadable == nil && group.Dedicated() {
		// A node that was cancelled before the caches showed it can outlive its removal unnoticed. Read
		// controllers, then pods, then Nodes: each creates the next, so none is missed.
		s.Unreadable = cmp.Or(g.addLeftovers(ctx, s, sharing, objects), g.addUncachedNodes(ctx, s, sharing))
	}
	return s
}

// addLeftovers adds the objects and kubelets that the API server has and the snapshot lacks, as being deleted.
func (g *Gate) addLeftovers(
	ctx context.Context, s *quotaguard.Snapshot, groups []string, live map[string]string,
) error {
	for backend, names := range g.fleet.byBackend(groups) {
		if withKubelets, ok := g.config.Backends[backend].(kubeletBackend); ok {
			kubelets, err := withKubelets.Kubelets(ctx, names)
			if err != nil {
				return fmt.Errorf("cannot list the %s backend's kubelets: %w", backend, err)
			}
			maps.Copy(live, kubelets)
		}
	}
	byName := map[string]*quotaguard.Group{}
	for i := range s.Groups {
		byName[s.Groups[i].Name] = &s.Groups[i]
		for _, instance := range s.Groups[i].Instances {
			delete(live, instance.Name)
		}
	}
	for name, group := range live {
		leftover := nodegroup.Instance{Name: name, NodeName: name, State: nodegroup.Deleting}
		byName[group].Instances = append(byName[group].Instances, leftover)
	}
	return nil
}

// addUncachedNodes adds the Nodes that have the label of one of the groups' tenants and that the snapshot lacks.
func (g *Gate) addUncachedNodes(ctx context.Context, s *quotaguard.Snapshot, groups []string) error {
	tenants := sets.New[string]()
	for _, name := range groups {
		tenants.Insert(g.fleet.groups[name].Tenant.Name())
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
