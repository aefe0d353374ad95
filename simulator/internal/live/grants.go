package live

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/quotamark/quotamark/internal/kube/watch"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// watchGrants reports each grant and removal in the ledger to the recorder, whichever process has written it. It
// returns once it has seen the ledger's current state.
func (c *Cluster) watchGrants(ctx context.Context) error {
	client, err := coreclient.NewForConfig(c.endpoint.Config)
	if err != nil {
		return err
	}
	changes := newLedgerChanges(func(grant recorder.Granted) {
		c.record(grant)
		if !grant.OutOfStock {
			c.checkGrantFits(grant.Group, len(grant.Nodes))
		}
	}, func(removal recorder.Removed) { c.record(removal) })
	feed := watch.NewFeed(ledgerClient{client.ConfigMaps(c.endpoint.Namespace)}, parseLedger, changes)
	go feed.Run(ctx)
	hasSynced := func(context.Context) (bool, error) { return feed.HasSynced(), nil }
	if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, hasSynced); err != nil {
		return fmt.Errorf("cannot watch the ledger: %w", cmp.Or(feed.Err(), err))
	}
	return nil
}

// parseLedger decodes the ledger's ConfigMap. It treats an unreadable ledger as empty, because the provider reports
// that fault.
func parseLedger(stored *corev1.ConfigMap) *ledger.Ledger {
	parsed, err := ledger.Parse(stored)
	if err != nil {
		return &ledger.Ledger{}
	}
	return parsed
}

// ledgerClient lists and watches only the ledger's ConfigMap.
type ledgerClient struct{ configMaps coreclient.ConfigMapInterface }

const ledgerSelector = "metadata.name=" + ledger.Name

func (c ledgerClient) List(ctx context.Context, options metav1.ListOptions) (*corev1.ConfigMapList, error) {
	options.FieldSelector = ledgerSelector
	return c.configMaps.List(ctx, options)
}

func (c ledgerClient) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	options.FieldSelector = ledgerSelector
	return c.configMaps.Watch(ctx, options)
}

// ledgerChanges is a watch.Store that turns successive versions of the ledger into events. A grant stays in the
// ledger until its last node exists, and is reported once.
type ledgerChanges struct {
	onGrant   func(recorder.Granted)
	onRemoval func(recorder.Removed)
	// granted and removed hold the names of the nodes that have been seen in a grant and in a removal.
	granted, removed sets.Set[string]
	// hasBaseline is set after the first list. What that list has is from before the run, and is not reported.
	hasBaseline bool
}

func newLedgerChanges(onGrant func(recorder.Granted), onRemoval func(recorder.Removed)) *ledgerChanges {
	return &ledgerChanges{
		onGrant: onGrant, onRemoval: onRemoval, granted: sets.New[string](), removed: sets.New[string](),
	}
}

// Update reports the grants and removals that no earlier version of the ledger had. A grant's Names shrink as its nodes
// are created, so it is recognized by any one of them.
func (c *ledgerChanges) Update(_ types.NamespacedName, latest *ledger.Ledger) {
	for _, grant := range latest.Grants {
		if len(grant.Names) == 0 || c.granted.Has(grant.Names[0]) {
			continue
		}
		c.granted.Insert(grant.Names...)
		if c.hasBaseline {
			c.onGrant(recorder.Granted{Group: grant.Group, Nodes: grant.Names, OutOfStock: grant.OutOfStock})
		}
	}
	for _, removal := range latest.Removals {
		if c.hasBaseline && !c.removed.Has(removal.Name) {
			c.onRemoval(recorder.Removed{Node: removal.Name})
		}
		c.removed.Insert(removal.Name)
	}
}

// Delete does nothing, because deleting the ledger neither grants nor removes a node.
func (c *ledgerChanges) Delete(types.NamespacedName) {}

// Replace handles the result of a list. The first list only sets the baseline, and a later one reports what the watch
// has missed.
func (c *ledgerChanges) Replace(ledgers iter.Seq2[types.NamespacedName, *ledger.Ledger]) {
	for key, latest := range ledgers {
		c.Update(key, latest)
	}
	c.hasBaseline = true
}
