package live

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// Now returns the wall-clock time.
func (c *Cluster) Now() time.Time { return c.clock.Now() }

// Sleep waits for d. If ctx ends first, it returns the cause.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.clock.After(d):
		return nil
	}
}

// Await sleeps for one poll period, or until the given time if that is sooner. This engine cannot tell when the cluster
// has changed, so its callers poll.
func (c *Cluster) Await(ctx context.Context, until time.Time) error {
	return c.Sleep(ctx, min(until.Sub(c.Now()), pollPeriod))
}

// Provider returns the provider that the autoscaler calls over gRPC. If the autoscaler has its own compiled in, it
// returns a passive one that reads the same cluster.
func (c *Cluster) Provider() *cloudprovider.Provider { return c.server.Provider }

// peek returns the verdict that is in effect now. It must not be called before the provider has started.
func (c *Cluster) peek(ctx context.Context) (*quotaguard.Verdict, error) {
	reading, err := c.Provider().Peek(ctx)
	if err != nil {
		return nil, err
	}
	return reading.InEffect(), nil
}

// Refresh makes the provider read the cluster again.
func (c *Cluster) Refresh(ctx context.Context) error { return c.Provider().Refresh(ctx) }

// NodeGroup returns the provider's node group of that name.
func (c *Cluster) NodeGroup(name string) runner.NodeGroup { return c.Provider().NodeGroup(name) }

// StockOut makes a group's new nodes fail until the given time. It writes to the ledger, so that a provider in another
// process sees it too.
func (c *Cluster) StockOut(ctx context.Context, group string, until time.Time) error {
	store := ledger.Store{ConfigMaps: c.client.CoreV1().ConfigMaps(c.endpoint.Namespace)}
	for {
		current, err := store.Read(ctx)
		if err != nil {
			return err
		}
		current.AddStockOut(group, until)
		c.stockOuts.Store(new(maps.Clone(current.StockOuts)))
		if err := store.Write(ctx, current); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

func (c *Cluster) isOutOfStock(group string) bool {
	return c.clock.Now().Before(ptr.Deref(c.stockOuts.Load(), nil)[group])
}

// Apply creates or updates objects.
func (c *Cluster) Apply(ctx context.Context, objects []*manifest.Object) error {
	// Let the auditor judge recent grants first, so that a quota raised now cannot excuse them.
	c.auditor.Settle()
	for _, object := range objects {
		if object.Kind == "ReplicationController" && object.Namespace == c.host.Namespace {
			c.auditor.Adopt(object.Name)
		}
	}
	return c.applier.Apply(ctx, objects)
}

// Delete removes objects.
func (c *Cluster) Delete(ctx context.Context, objects []*manifest.Object) error {
	c.auditor.Settle()
	return c.applier.Delete(ctx, objects)
}

// settle waits until changed quotas have reached admission and the auditor's grace period for the old ones is over, so
// that later steps are judged by the new quotas.
func (c *Cluster) settle(ctx context.Context) error {
	if err := c.controllers.Settle(ctx); err != nil {
		return err
	}
	return c.Sleep(ctx, c.Settings.ScanInterval+auditor.Lag/4)
}
