package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
)

const fourCores = "{name: @, maxSize: 50, tenant: {namespace: @}, node: {resources: {cpu: 4}}}"

// threeGroups makes a workspace of the given cores, with three groups of 4-core nodes under it.
func (w *world) threeGroups(cores int) *builder.Config {
	w.apply(namespace("@-a", "workspace: @"), namespace("@-b", "workspace: @"),
		workspaceQuota("@", fmt.Sprint("requests.cpu: ", cores)))
	return w.config(
		"{name: @-a, maxSize: 50, tenant: {namespace: @-a}, node: {resources: {cpu: 4}}}",
		"{name: @-b, maxSize: 50, tenant: {namespace: @-b}, node: {resources: {cpu: 4}}}",
		"{name: @-w, maxSize: 50, tenant: {clusterQuota: @}, node: {resources: {cpu: 4}}}",
	)
}

// race asks for one node fifty times at once, and returns how many were granted.
func race(t *testing.T, providers ...*cloudprovider.Provider) int {
	var (
		granted atomic.Int32
		wg      sync.WaitGroup
	)
	for i := range 50 {
		wg.Go(func() {
			err := providers[i%len(providers)].NodeGroups()[i%3].IncreaseSize(t.Context(), 1)
			refusal, refused := errors.AsType[*quotaguard.RefusalError](err)
			if err == nil {
				granted.Add(1)
			} else if !refused || refusal.Limit.Rule != quotaguard.Ceiling {
				t.Errorf("got %v, want a grant or a refusal by the ceiling", err)
			}
		})
	}
	wg.Wait()
	return int(granted.Load())
}

func totalTarget(provider *cloudprovider.Provider) (total int) {
	for _, group := range provider.NodeGroups() {
		total += group.TargetSize()
	}
	return total
}

func TestConcurrentRequestsGetExactlyWhatFits(t *testing.T) {
	w := newWorld(t)
	provider := w.provider(w.threeGroups(70), builder.Options{})
	equal(t, "granted", 17, race(t, provider))
	equal(t, "target", 17, totalTarget(provider))
	eventually(t, "controllers", 17, w.controllerCount)
}

func TestTwoProvidersNeverSpendOneBudget(t *testing.T) {
	w := newWorld(t)
	config := w.threeGroups(130)
	one, other := w.provider(config, builder.Options{}), w.provider(config, builder.Options{})
	equal(t, "granted", 32, race(t, one, other))
	w.awaitLedgerWithout(`"grants"`)
	equal(t, "controllers", 32, w.controllerCount())
	eventually(t, "both targets", [2]int{32, 32}, func() [2]int { return [2]int{totalTarget(one), totalTarget(other)} })
}

func (w *world) ledger() string {
	configMaps := w.client.CoreV1().ConfigMaps(w.system())
	return must(configMaps.Get(w.t.Context(), "quotamark-ledger", metav1.GetOptions{})).Data["ledger.json"]
}

func (w *world) awaitLedgerWithout(text string) {
	w.t.Helper()
	eventuallyLacks(w.t, "the ledger", text, w.ledger)
}

func TestAQuotaLoweredAfterRefreshIsRefusedAtTheGate(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 20"))
	group := w.provider(w.config(fourCores), builder.Options{}).NodeGroups()[0]
	equal(t, "MaxSize", 5, group.MaxSize())

	w.apply(quota("requests.cpu: 9"))
	err := group.IncreaseSize(t.Context(), 3)
	refusal, refused := errors.AsType[*quotaguard.RefusalError](err)
	if !refused {
		t.Fatalf("got the error %v, want a RefusalError", err)
	}
	want := w.expand("group @ cannot grow by 3, 2 would fit: quota @/quota, requests.cpu: 0 of 9 taken")
	equal(t, "refusal", want, refusal.Error())
	equal(t, "target", 0, group.TargetSize())
}

func TestARestartedProviderFinishesOpenWork(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 24"))
	config := w.config(fourCores)
	first := w.provider(config, builder.Options{})
	check(t, first.NodeGroups()[0].IncreaseSize(t.Context(), 3))
	eventually(t, "controllers", 3, w.controllerCount)
	check(t, first.Cleanup())

	// A passive provider writes the ledger but changes no nodes, like one that dies right after each call.
	passive := w.provider(config, builder.Options{Passive: true}).NodeGroups()[0]
	deleted := passive.Nodes()[0]
	check(t, passive.DeleteNodes(t.Context(), []*corev1.Node{placeholder(deleted)}))
	check(t, passive.IncreaseSize(t.Context(), 3))
	equal(t, "controllers before the restart", 3, w.controllerCount())

	restarted := w.provider(config, builder.Options{}).NodeGroups()[0]
	equal(t, "target after the restart", 5, restarted.TargetSize())
	poll(t, "controllers", func() string {
		var names []string
		for _, controller := range w.controllers() {
			names = append(names, controller.Name)
		}
		if len(names) != 5 || slices.Contains(names, deleted.Name) {
			return fmt.Sprintf("got %v, want 5 without the deleted %s", names, deleted.Name)
		}
		return ""
	})
}

func TestAQuotaThatCannotBeReadStopsGrowth(t *testing.T) {
	w := newWorld(t)
	provider := w.provider(w.config(fourCores), builder.Options{})
	w.apply(workspaceQuota("@", "requests.cpu: 1"))
	quotas := w.dynamic.Resource(crds.ClusterQuotas()[0].Resource())
	unreadable := []byte(`{"spec":{"quota":{"hard":{"requests.cpu":"lots"}}}}`)
	must(quotas.Patch(t.Context(), w.name, types.MergePatchType, unreadable, metav1.PatchOptions{}))
	err := provider.NodeGroups()[0].IncreaseSize(t.Context(), 1)
	testfiles.WantError(t, err, "cannot read kubesphere quotas", w.name)
	check(t, provider.Refresh(t.Context()))
	equal(t, "MaxSize", 0, provider.NodeGroups()[0].MaxSize())

	w.delete(workspaceQuota("@", ""))
	check(t, provider.NodeGroups()[0].IncreaseSize(t.Context(), 1))
}

// In any order of grants, deletions and quota changes, a grant stays within the
// limit, and a request within the published headroom is granted.
func TestTheGateUnderRandomOperations(t *testing.T) {
	for seed := range uint64(3) {
		w, random, limit := newWorld(t), rand.New(rand.NewPCG(seed, 1)), 40
		provider := w.provider(w.threeGroups(limit), builder.Options{})
		for step := range 60 {
			group := provider.NodeGroups()[random.IntN(3)]
			switch random.IntN(5) {
			case 0:
				limit = random.IntN(80)
				w.apply(workspaceQuota("@", fmt.Sprint("requests.cpu: ", limit)))
			case 1:
				if nodes := group.Nodes(); len(nodes) > 0 {
					node := placeholder(nodes[random.IntN(len(nodes))])
					check(t, group.DeleteNodes(t.Context(), []*corev1.Node{node}))
				}
			default:
				var (
					count, headroom = 1 + random.IntN(3), 0
					err             error
				)
				// The ceiling may refuse if a deleted controller's pod shows up after the Refresh.
				// That is transient, so retry.
				for range 3 {
					check(t, provider.Refresh(t.Context()))
					headroom = group.MaxSize() - group.TargetSize()
					err = group.IncreaseSize(t.Context(), count)
					if err == nil || count > headroom {
						break
					}
				}
				if held := 4 * max(w.controllerCount(), totalTarget(provider)); err == nil && held > limit {
					t.Fatalf("seed %d, step %d: a grant took the footprint to %d cores of %d", seed, step, held, limit)
				}
				if err != nil && count <= headroom {
					t.Fatalf("seed %d, step %d: %d nodes were within a headroom of %d: %v",
						seed, step, count, headroom, err)
				}
			}
		}
		eventually(t, "controllers", totalTarget(provider), w.controllerCount)
		check(t, provider.Cleanup())
	}
}
