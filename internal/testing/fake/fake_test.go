package fake

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

func TestLagFreezesOnlyTheCaches(t *testing.T) {
	ctx := t.Context()
	c := New()
	cluster := c.Access()
	nodes := c.Backends()[BackendName]
	add := func(name string) {
		c.SetQuota(name, 8)
		testcheck.NoError(t, nodes.Create(ctx, Group("g", ""), name))
	}
	check := func(when string, wantCached, wantLive int) {
		t.Helper()
		instances, err := nodes.Instances("g")
		testcheck.NoError(t, err)
		testcheck.Equal(t, when+": cached instances", wantCached, len(instances))
		testcheck.Equal(t, when+": cached Nodes", wantCached, len(cluster.Cache.Nodes()))
		testcheck.Equal(t, when+": cached quotas", wantCached, len(cluster.Quotas.Cached(ctx).Quotas))

		listed, err := nodes.List(ctx, []string{"g"})
		testcheck.NoError(t, err)
		testcheck.Equal(t, when+": listed instances", wantLive, len(listed))
		testcheck.Equal(t, when+": live Nodes", wantLive, len(c.Nodes()))
		testcheck.Equal(t, when+": live quotas", wantLive, len(cluster.Quotas.Read(ctx).Quotas))
	}

	add("a")
	check("before the lag", 1, 1)
	c.Lag(true)
	add("b")
	check("during the lag", 1, 2)
	c.Lag(false)
	check("after the lag", 2, 2)
}

func TestFailBreaksOnlyItsOperationUntilItIsCleared(t *testing.T) {
	ctx := t.Context()
	calls := map[Operation]func(*Cluster) error{
		ReadLedger: func(c *Cluster) error {
			_, err := c.Access().Ledger.Read(ctx)
			return err
		},
		WriteLedger: func(c *Cluster) error { return c.Access().Ledger.Write(ctx, &ledger.Ledger{}) },
		ReadQuotas:  func(c *Cluster) error { return c.Access().Quotas.Read(ctx).Health["core"] },
		WatchPods:   func(c *Cluster) error { return c.Access().Cache.Fill(&quotaguard.Snapshot{}) },
		ListNodes: func(c *Cluster) error {
			_, err := c.Access().Nodes.Names(ctx, "")
			return err
		},
		CreateNode: func(c *Cluster) error { return c.Backends()[BackendName].Create(ctx, Group("g", ""), "n") },
		DeleteNode: func(c *Cluster) error {
			return c.Backends()[BackendName].Delete(ctx, nodegroup.Instance{NodeName: "n"})
		},
		PatchPod: func(c *Cluster) error {
			pod := PendingPod("a", "p", 1)
			c.SetPod(pod)
			read, _ := c.reader.Read(pod)
			return c.Access().Patcher.Tolerate(ctx, read, corev1.Taint{Key: "k"})
		},
	}
	injected := errors.New("injected")
	for broken := range calls {
		t.Run(string(broken), func(t *testing.T) {
			for operation, call := range calls {
				c := New()
				c.Fail(broken, injected)
				if operation == broken {
					testcheck.Is(t, "while it is broken", injected, call(c))
					c.Fail(broken, nil)
				}
				testcheck.Is(t, string(operation), nil, call(c))
			}
		})
	}
}
