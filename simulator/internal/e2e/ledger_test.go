package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
)

func (w *world) writeLedger(content string) {
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: quotamark-ledger, namespace: @-system},
  data: {ledger.json: '%s'}}`, content))
}

func TestAnOpenGrantIsCancelledWhenItsGroupChanges(t *testing.T) {
	for name, changed := range map[string]string{
		"node":   strings.Replace(fourCores, "cpu: 4", "cpu: 16", 1),
		"tenant": strings.Replace(fourCores, "namespace: @", "namespace: @-system", 1),
		"name":   strings.Replace(fourCores, "name: @", "name: @-renamed", 1),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(quota("requests.cpu: 20"))
			passive := w.provider(w.config(fourCores), builder.Options{Passive: true})
			check(t, passive.NodeGroups()[0].IncreaseSize(t.Context(), 5))

			group := w.provider(w.config(changed), builder.Options{}).NodeGroups()[0]
			w.awaitLedgerWithout(`"grants"`)
			equal(t, "controllers and target", [2]int{0, 0}, [2]int{w.controllerCount(), group.TargetSize()})
			eventually(t, "a new grant", nil, func() error { return group.IncreaseSize(t.Context(), 1) })
		})
	}
}

func TestAGrantCancelsTheOutdatedOnesWhoseBudgetItSpends(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 20"))
	before := w.provider(w.config(fourCores), builder.Options{Passive: true})
	check(t, before.NodeGroups()[0].IncreaseSize(t.Context(), 5))
	after := w.provider(w.config(strings.Replace(fourCores, "cpu: 4", "cpu: 16", 1)), builder.Options{Passive: true})
	check(t, after.NodeGroups()[0].IncreaseSize(t.Context(), 1))
	check(t, before.Refresh(t.Context()))
	equal(t, "the nodes that the earlier provider may still make", 0, before.NodeGroups()[0].TargetSize())
}

func TestAGrantOfTheFirstReleaseIsCheckedAgain(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 9"))
	w.writeLedger(`{"apiVersion":"quotamark/v1","grants":[
		{"group":"@","count":5,"names":["@-a","@-b","@-c","@-d","@-e"],"time":"2026-01-01T00:00:00Z"}]}`)
	group := w.provider(w.config(fourCores), builder.Options{}).NodeGroups()[0]
	w.awaitLedgerWithout(`"grants"`)
	equal(t, "controllers and target", [2]int{2, 2}, [2]int{w.controllerCount(), group.TargetSize()})
}

func TestTheNodesOfARenamedGroupAreStillCharged(t *testing.T) {
	for backend, group := range map[string]string{
		"controllers whose Nodes are yet to come": fourCores,
		"KWOK nodes": kwokFourCores,
	} {
		t.Run(backend, func(t *testing.T) {
			w := newWorld(t)
			w.apply(quota("requests.cpu: 20"))
			first := w.provider(w.config(group), builder.Options{})
			check(t, first.NodeGroups()[0].IncreaseSize(t.Context(), 3))
			w.awaitLedgerWithout(`"grants"`)
			check(t, first.Cleanup())

			renamed := w.provider(w.config(strings.Replace(group, "name: @", "name: @-renamed", 1)), builder.Options{})
			err := renamed.NodeGroups()[0].IncreaseSize(t.Context(), 3)
			testfiles.WantError(t, err, "2 would fit", "12 of 20 taken")
			warnings := fmt.Sprint(must(renamed.Peek(t.Context())).Warnings())
			testcheck.Contains(t, "the warnings", warnings, w.expand("group @: @ is charged for 3"))
		})
	}
}

func TestARemovalTouchesOnlyTheProvidersOwnNodes(t *testing.T) {
	for _, group := range []string{fourCores, kwokFourCores} {
		w := newWorld(t)
		w.apply("{apiVersion: v1, kind: Node, metadata: {name: real-@}, spec: {unschedulable: true}}")
		w.writeLedger(`{"apiVersion":"quotamark/v1","removals":[` +
			`{"group":"@","name":"real-@"},{"group":"gone","name":"x","node":"real-@"}]}`)
		w.provider(w.config(group), builder.Options{})
		eventually(t, "finished removals", 2, func() int {
			store := ledger.Store{ConfigMaps: w.client.CoreV1().ConfigMaps(w.expand("@-system"))}
			stored := must(store.Read(t.Context()))
			return len(slices.DeleteFunc(stored.Removals, func(r ledger.Removal) bool { return r.Done.IsZero() }))
		})
		equal(t, "reading the Node that is not the provider's", nil, w.getNode(w.expand("real-@")))
	}
}

func TestALargeBacklogHoldsUpNoOtherGroup(t *testing.T) {
	w := newWorld(t)
	w.limitHost("replicationcontrollers")
	large := w.name + strings.Repeat("x", 40)
	s := serve(t, "--leader-elect=false", "--config",
		w.configFile("{name: "+large+", maxSize: 100000, tenant: {namespace: @-system}}", kwokFourCores))
	maxSize := int(must(s.NodeGroups(t.Context(), &pb.NodeGroupsRequest{})).GetNodeGroups()[0].GetMaxSize())
	equal(t, "MaxSize", 30_000, maxSize)

	check(t, s.increase(large, maxSize))
	check(t, s.increase(w.name, 1))
	w.awaitNodes("@", 1)
	// Like cluster-autoscaler's, this client accepts responses of at most 4 MiB.
	instances := func() []*pb.Instance {
		return must(s.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: large})).GetInstances()
	}
	eventually(t, "instances that have failed", maxSize, func() (failed int) {
		for _, instance := range instances() {
			if instance.GetStatus().GetErrorInfo() != nil {
				failed++
			}
		}
		return failed
	})

	cancelAll := &pb.NodeGroupDecreaseTargetSizeRequest{Id: large, Delta: int32(-maxSize)}
	must(s.NodeGroupDecreaseTargetSize(t.Context(), cancelAll))
	check(t, s.increase(w.name, 1))
	w.awaitNodes("@", 2)
	eventually(t, "instances of the large group", 0, func() int { return len(instances()) })
	if size := len(w.ledger()); size >= 2<<10 {
		t.Errorf("the ledger has %d bytes, want under 2 KiB", size)
	}
}

func TestAKwokNodeOfTheFirstReleaseIsCompleted(t *testing.T) {
	w := newWorld(t)
	config := w.config(kwokFourCores)
	old := config.Specs()[0].Template(w.name + "-old")
	old.Annotations = map[string]string{"kwok.x-k8s.io/node": "fake"}
	delete(old.Labels, nodegroup.TenantKindLabel)
	must(w.client.CoreV1().Nodes().Create(t.Context(), old, metav1.CreateOptions{}))

	check(t, w.provider(config, builder.Options{}).NodeGroups()[0].IncreaseSize(t.Context(), 1))
	eventually(t, "Nodes that have their tenant's kind and own a CSINode", 2, func() (count int) {
		for _, node := range w.nodes("@") {
			csiNode, err := w.client.StorageV1().CSINodes().Get(t.Context(), node.Name, metav1.GetOptions{})
			hasTenantKind := node.Labels[nodegroup.TenantKindLabel] == "namespace"
			if err == nil && csiNode.OwnerReferences[0].UID == node.UID && hasTenantKind {
				count++
			}
		}
		return count
	})
}
