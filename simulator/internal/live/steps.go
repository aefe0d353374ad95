package live

import (
	"context"
	"errors"
	"time"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// Now is the wall clock's time.
func (c *Cluster) Now() time.Time { return c.clock.Now() }

// Sleep fails if ctx ends first.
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

// Await cannot know when something has changed, and so waits for a moment.
func (c *Cluster) Await(ctx context.Context, until time.Time) error {
	return c.Sleep(ctx, min(until.Sub(c.Now()), pollPeriod))
}

// Provider is the one that the autoscaler calls or, if that is compiled in, one beside it.
func (c *Cluster) Provider() *cloudprovider.Provider { return c.server.Provider }

// Refresh is the provider's.
func (c *Cluster) Refresh(ctx context.Context) error { return c.Provider().Refresh(ctx) }

// NodeGroup is the provider's.
func (c *Cluster) NodeGroup(name string) runner.NodeGroup { return c.Provider().NodeGroup(name) }

// StockOut goes through the ledger, so that it reaches a provider in another process too.
func (c *Cluster) StockOut(ctx context.Context, group string, until time.Time) error {
	store := ledger.Store{ConfigMaps: c.client.CoreV1().ConfigMaps(c.endpoint.Namespace)}
	for {
		book, err := store.Read(ctx)
		if err != nil {
			return err
		}
		book.StockOut(group, until)
		if err := store.Write(ctx, book); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

// Apply creates or updates objects.
func (c *Cluster) Apply(ctx context.Context, objects []*manifest.Object) error {
	// A quota that is raised now must not excuse a grant that has just been made.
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

// settle waits until changed quotas have reached admission and the auditor no longer
// allows for the old ones, so that what follows is judged by the new ones.
func (c *Cluster) settle(ctx context.Context) error {
	if err := c.platform.Settle(ctx); err != nil {
		return err
	}
	return c.Sleep(ctx, c.Settings.ScanInterval+auditor.Lag/4)
}
