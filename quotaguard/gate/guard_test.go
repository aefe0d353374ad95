package gate

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// countingInventory is one group whose nodes are nothing but the names in the ledger.
type countingInventory struct {
	spec      *nodegroup.Spec
	instances []nodegroup.Instance
	maxGrant  int
}

func (c *countingInventory) Specs() []*nodegroup.Spec { return []*nodegroup.Spec{c.spec} }

func (c *countingInventory) Sync(l *ledger.Ledger) {
	c.instances = nil
	for _, grant := range l.Grants {
		for _, name := range grant.Names {
			c.instances = append(c.instances, nodegroup.Instance{Name: name, NodeName: name, State: nodegroup.Creating})
		}
	}
}

func (c *countingInventory) Groups() []quotaguard.Group {
	return []quotaguard.Group{{Spec: c.spec, Instances: c.instances}}
}

func (c *countingInventory) FreshGroups(context.Context, []string, []string) ([]quotaguard.Group, error) {
	return c.Groups(), nil
}

func (*countingInventory) UngroupedNodes() []*corev1.Node { return nil }

func (*countingInventory) CancelOutdated(context.Context, *ledger.Ledger) {}

func (c *countingInventory) MaxGrant(*quotaguard.Group, ledger.Capacity) (int, quotaguard.Limit) {
	return c.maxGrant, quotaguard.Limit{Rule: quotaguard.MaxSize}
}

func TestAGuardNeedsNoBackend(t *testing.T) {
	for name, c := range map[string]struct {
		maxGrant     int
		requests     []int
		wantApproved []bool
		wantHeadroom int
	}{
		"requests within the quota add up":      {100, []int{2, 3}, []bool{true, true}, 0},
		"a request over the quota gets nothing": {100, []int{2, 4, 1}, []bool{true, false, true}, 2},
		"the inventory caps each request":       {1, []int{2, 1}, []bool{false, true}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, group := fake.New(), fake.Group("g", "a")
			cluster.SetQuota("a", 20)
			inventory := &countingInventory{spec: group, maxGrant: c.maxGrant}
			guard := NewGuard(cluster.Access(), inventory, GuardOptions{Leading: func() bool { return true }})
			var approved []bool
			for _, count := range c.requests {
				err := guard.Approve(t.Context(), group, count, func(l *ledger.Ledger, _ *quotaguard.Approval) {
					l.Grants = append(l.Grants, ledger.Grant{
						Group: "g", Count: count, Names: ledger.NewNames("g", count),
					})
				})
				approved = append(approved, err == nil)
			}
			testcheck.Equal(t, "approvals", c.wantApproved, approved)
			reading, err := guard.Refresh(t.Context())
			testcheck.NoError(t, err)
			testcheck.Equal(t, "headroom", c.wantHeadroom, reading.Groups[0].Headroom)
		})
	}
}
