package kwok

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	fakeclient "k8s.io/client-go/kubernetes/fake"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/backendtest"
)

var group = &nodegroup.Spec{Name: "g", Tenant: nodegroup.Tenant{Namespace: "a"}}

type fixture struct {
	*Backend
	t      *testing.T
	client *fakeclient.Clientset
	clock  *clocktesting.FakeClock
}

// start returns a fixture with a started Backend. It runs setup, if there is one, before the informer's first request.
func start(t *testing.T, setup func(*fakeclient.Clientset), existing ...runtime.Object) *fixture {
	t.Helper()
	client, awaitWatches := backendtest.NewClient(t, existing...)
	if setup != nil {
		setup(client)
	}
	clock, names := clocktesting.NewFakeClock(time.Unix(1e9, 0)), backendtest.ListerOf(client.CoreV1().Nodes().List)
	b, err := newBackend([]*nodegroup.Spec{group}, client, names, client, clock)
	testcheck.NoError(t, err)
	testcheck.NoError(t, b.Start(t.Context()))
	awaitWatches(1)
	return &fixture{b, t, client, clock}
}

func (f *fixture) awaitStates(want map[string]string) {
	f.t.Helper()
	testcheck.Eventually(f.t, "instances", want, func() map[string]string { return backendtest.States(f, "g") })
}

func (f *fixture) csiNodeNames() (names []string) {
	f.t.Helper()
	list, err := f.client.StorageV1().CSINodes().List(f.t.Context(), metav1.ListOptions{})
	testcheck.NoError(f.t, err)
	for _, csiNode := range list.Items {
		names = append(names, csiNode.Name)
	}
	return names
}

func kwokNode(name string) *corev1.Node {
	node := group.Template(name)
	node.UID, node.Annotations = types.UID(name), map[string]string{Annotation: AnnotationValue}
	return node
}

func TestANodesLife(t *testing.T) {
	f, instance := start(t, nil), nodegroup.Instance{Name: "g-1", Group: "g"}
	for range 2 {
		testcheck.NoError(t, f.Create(t.Context(), group, "g-1"))
	}
	listed, err := f.List(t.Context(), []string{"g"})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the list", map[string]string{"g-1": "g"}, listed)
	testcheck.Equal(t, "CSINodes", []string{"g-1"}, f.csiNodeNames())
	f.awaitStates(map[string]string{"g-1": "running"})
	name, _ := f.GroupOf("g-1")
	testcheck.Equal(t, "its group", "g", name)
	if !f.Remains(instance) {
		t.Errorf("Remains reports %s as gone, want it found among %v", instance.Name, backendtest.States(f, "g"))
	}

	for range 2 {
		testcheck.NoError(t, f.Delete(t.Context(), instance))
	}
	f.awaitStates(nil)
}

func TestWhatIsNotItsOwnIsLeftAlone(t *testing.T) {
	f := start(t, nil, group.Template("real"), kwokNode("g-1"))
	testcheck.Contains(t, "the group's error", backendtest.States(f, "g")["error"], "node real", "not a KWOK node")
	for _, instance := range []nodegroup.Instance{{Name: "real", Group: "g"}, {Name: "g-1", Group: "other"}} {
		testcheck.NoError(t, f.Delete(t.Context(), instance))
		_, err := f.client.CoreV1().Nodes().Get(t.Context(), instance.Name, metav1.GetOptions{})
		testcheck.NoError(t, err)
	}
}

func TestReconcileMigratesTheNodesOfAnOlderRelease(t *testing.T) {
	old := kwokNode("g-1")
	delete(old.Labels, nodegroup.TenantKindLabel)
	f := start(t, nil, old)
	testcheck.NoError(t, f.Reconcile(t.Context()))
	node, err := f.client.CoreV1().Nodes().Get(t.Context(), "g-1", metav1.GetOptions{})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the tenant's kind", "namespace", node.Labels[nodegroup.TenantKindLabel])
	testcheck.Equal(t, "CSINodes", []string{"g-1"}, f.csiNodeNames())

	testcheck.NoError(t, f.client.StorageV1().CSINodes().Delete(t.Context(), "g-1", metav1.DeleteOptions{}))
	f.clock.Step(2 * time.Minute)
	testcheck.NoError(t, f.Reconcile(t.Context()))
	testcheck.Equal(t, "CSINodes after a deletion from outside", []string{"g-1"}, f.csiNodeNames())
}

func TestANodeIsCreatedWithoutThePermissionForItsCSINode(t *testing.T) {
	f := start(t, func(client *fakeclient.Clientset) { backendtest.Refuse(client, "create", "csinodes") })
	testcheck.NoError(t, f.Create(t.Context(), group, "g-1"))
	f.awaitStates(map[string]string{"g-1": "running"})
	testcheck.NoError(t, f.Reconcile(t.Context()))
}

func TestANodeWithDevicesGetsItsResourceSlice(t *testing.T) {
	f, gpus := start(t, nil), *group
	gpus.Devices = nodegroup.Devices{Driver: "gpu.example.com", Product: "Model 7", Count: 3}
	testcheck.NoError(t, f.Create(t.Context(), group, "g-1"))
	testcheck.NoError(t, f.Create(t.Context(), &gpus, "g-2"))
	list, err := f.client.ResourceV1().ResourceSlices().List(t.Context(), metav1.ListOptions{})
	testcheck.NoError(t, err)
	var got []string
	for _, s := range list.Items {
		product := s.Spec.Devices[0].Attributes["productName"].StringValue
		got = append(got, fmt.Sprintf("%d of %s %s on %s, owned by %s",
			len(s.Spec.Devices), s.Spec.Driver, *product, *s.Spec.NodeName, s.OwnerReferences[0].UID))
	}
	testcheck.Equal(t, "slices", []string{"3 of gpu.example.com Model 7 on g-2, owned by g-2"}, got)
}
