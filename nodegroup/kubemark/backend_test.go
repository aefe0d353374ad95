package kubemark

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/backendtest"
)

const hostNamespace = "kubemark"

var (
	fourCores = &nodegroup.Spec{
		Name:      "g",
		Tenant:    nodegroup.Tenant{Namespace: "a"},
		Resources: corev1.ResourceList{"cpu": resource.MustParse("4")},
	}
	hollowPod = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "kubelet", Command: []string{"/kubemark", morphKubelet}},
	}}}
)

// fixture has one fake for both clusters. No controller runs in it, so a test creates the pods and the Nodes.
type fixture struct {
	*Backend
	t     *testing.T
	api   coreclient.CoreV1Interface
	clock *clocktesting.FakeClock
}

func newFixture(t *testing.T, template *corev1.PodTemplateSpec, existing ...runtime.Object) (*fixture, func(int)) {
	t.Helper()
	client, awaitWatches := backendtest.NewClient(t, existing...)
	api, clock := client.CoreV1(), clocktesting.NewFakeClock(time.Unix(1e9, 0))
	config := Config{Namespace: hostNamespace, Groups: []*nodegroup.Spec{fourCores}, PodTemplate: template}
	b, err := newBackend(config, clients{
		host:               client,
		cluster:            client,
		controllerMetadata: backendtest.ListerOf(api.ReplicationControllers(hostNamespace).List),
		podMetadata:        backendtest.ListerOf(api.Pods(hostNamespace).List),
	}, clock)
	testcheck.NoError(t, err)
	return &fixture{b, t, api, clock}, awaitWatches
}

func start(t *testing.T, template *corev1.PodTemplateSpec, existing ...runtime.Object) *fixture {
	t.Helper()
	f, awaitWatches := newFixture(t, template, existing...)
	testcheck.NoError(t, f.Start(t.Context()))
	awaitWatches(3)
	return f
}

func controllerFor(group *nodegroup.Spec, name string) *corev1.ReplicationController {
	rc, _ := newController(hollowPod, group, name) // the template is a good one
	rc.Namespace = hostNamespace
	return rc
}

func podFor(controller string) *corev1.Pod {
	labels := map[string]string{nodegroup.GroupLabel: "g", nameLabel: controller}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: hostNamespace, Name: controller + "-pod", Labels: labels},
	}
}

// registered is a Node as its kubelet registers it.
func registered(name string) *corev1.Node {
	node := fourCores.Template(name)
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return !kubeletMaySet(key) })
	return node
}

func running(t *testing.T) *fixture {
	return start(t, hollowPod, controllerFor(fourCores, "g-1"), podFor("g-1"), fourCores.Template("g-1"))
}

func (f *fixture) awaitStates(want map[string]string) {
	f.t.Helper()
	testcheck.Eventually(f.t, "instances", want, func() map[string]string { return backendtest.States(f, "g") })
}

// objectCounts counts what the API server has.
type objectCounts struct{ Controllers, Pods, Nodes int }

func (f *fixture) objects() objectCounts {
	f.t.Helper()
	ctx, all := f.t.Context(), metav1.ListOptions{}
	controllers, controllersErr := f.api.ReplicationControllers(hostNamespace).List(ctx, all)
	pods, podsErr := f.api.Pods(hostNamespace).List(ctx, all)
	nodes, nodesErr := f.api.Nodes().List(ctx, all)
	testcheck.NoError(f.t, errors.Join(controllersErr, podsErr, nodesErr))
	return objectCounts{len(controllers.Items), len(pods.Items), len(nodes.Items)}
}

// reconcileUntil calls Reconcile repeatedly, as the leader does, since the caches lag.
func (f *fixture) reconcileUntil(want objectCounts) {
	f.t.Helper()
	testcheck.Eventually(f.t, "objects", want, func() objectCounts {
		testcheck.NoError(f.t, f.Reconcile(f.t.Context()))
		return f.objects()
	})
}

func TestAHollowNodesLife(t *testing.T) {
	f, ctx := start(t, hollowPod, podFor("g-1")), t.Context()
	for range 2 {
		testcheck.NoError(t, f.Create(ctx, fourCores, "g-1"))
	}
	f.awaitStates(map[string]string{"g-1": "creating"})
	listed, listErr := f.List(ctx, []string{"g"})
	kubelets, kubeletsErr := f.Kubelets(ctx, []string{"g"})
	testcheck.NoError(t, errors.Join(listErr, kubeletsErr))
	testcheck.Equal(t, "controllers", map[string]string{"g-1": "g"}, listed)
	testcheck.Equal(t, "kubelets", map[string]string{"g-1": "g"}, kubelets)

	_, err := f.api.Nodes().Create(ctx, registered("g-1"), metav1.CreateOptions{})
	testcheck.NoError(t, err)
	f.awaitStates(map[string]string{"g-1": "running"})
	testcheck.NoError(t, f.Reconcile(ctx))
	node, err := f.api.Nodes().Get(ctx, "g-1", metav1.GetOptions{})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "its labels", fourCores.Template("g-1").Labels, node.Labels)

	instance := nodegroup.Instance{Name: "g-1", NodeName: "g-1", Group: "g"}
	if !f.Remains(instance) {
		t.Errorf("Remains reports %s as gone, want it found among %v", instance.Name, backendtest.States(f, "g"))
	}
	for range 2 {
		testcheck.NoError(t, f.Delete(ctx, instance))
	}
	testcheck.Equal(t, "objects in the end", objectCounts{}, f.objects())
	testcheck.Eventually(t, "g-1 in the caches after its deletion", "gone", func() string {
		if f.Remains(instance) {
			return "still there"
		}
		return "gone"
	})
}

func TestADeletionLeavesAnotherGroupsNode(t *testing.T) {
	f := running(t)
	testcheck.NoError(t, f.Delete(t.Context(), nodegroup.Instance{Name: "g-1", NodeName: "g-1", Group: "other"}))
	testcheck.Equal(t, "objects", objectCounts{1, 1, 1}, f.objects())
}

func TestReconcileDeletesANodeWhoseControllerWasDeletedBeforeItWasSeenToRun(t *testing.T) {
	f := start(t, hollowPod, controllerFor(fourCores, "g-1"), podFor("g-1"), registered("g-1"))
	testcheck.NoError(t, f.api.ReplicationControllers(hostNamespace).Delete(t.Context(), "g-1", metav1.DeleteOptions{}))
	// Reconcile must not run while the cache still shows the node running.
	f.awaitStates(map[string]string{"g-1": "deleting"})
	f.reconcileUntil(objectCounts{})
}

func TestReconcileKeepsAReadyNodeOfAnotherHostCluster(t *testing.T) {
	f := start(t, hollowPod, fourCores.Template("g-1"))
	testcheck.NoError(t, f.Reconcile(t.Context()))
	testcheck.Equal(t, "objects", objectCounts{Nodes: 1}, f.objects())
}

func TestReconcileRestartsAKubeletWhoseNodeWasDeleted(t *testing.T) {
	f := running(t)
	testcheck.NoError(t, f.api.Nodes().Delete(t.Context(), "g-1", metav1.DeleteOptions{}))
	f.reconcileUntil(objectCounts{Controllers: 1})
}

func TestWhyANodeDoesNotStart(t *testing.T) {
	refused := controllerFor(fourCores, "refused")
	refused.Status.Conditions = []corev1.ReplicationControllerCondition{
		{Type: corev1.ReplicationControllerReplicaFailure, Status: corev1.ConditionTrue},
	}
	full, broken := podFor("full"), podFor("broken")
	full.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Unix(1e9, 0)},
	}
	broken.Status.ContainerStatuses = []corev1.ContainerStatus{
		{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}},
	}
	f := start(t, hollowPod,
		refused, controllerFor(fourCores, "full"), full, controllerFor(fourCores, "broken"), broken)
	want := map[string]string{
		"refused": "creating: HostRefusedPod",
		"broken":  "creating: ImagePullBackOff",
		"full":    "creating",
	}
	testcheck.Equal(t, "at first", want, backendtest.States(f, "g"))
	f.clock.Step(hostScaleUpGrace + time.Second)
	want["full"] = "creating: HostFull"
	testcheck.Equal(t, "once the host has had time to grow", want, backendtest.States(f, "g"))
}

func TestAStockFleetIsAdoptedAndCloned(t *testing.T) {
	stock := controllerFor(fourCores, "stock")
	stock.Spec.Template = hollowPod
	f := start(t, nil, stock, podFor("stock"), registered("stock-pod"))
	testcheck.Equal(t, "instances", map[string]string{"stock-pod": "running"}, backendtest.States(f, "g"))
	group, _ := f.GroupOf("stock-pod")
	testcheck.Equal(t, "the group of a Node named after its pod", "g", group)
	testcheck.NoError(t, f.Create(t.Context(), fourCores, "g-1"))

	testfiles.WantError(t, start(t, nil).Create(t.Context(), fourCores, "g-1"), "no hollow node to clone")
	stock.Spec.Replicas = new(int32(2))
	f, _ = newFixture(t, nil, stock)
	testfiles.WantError(t, f.Start(t.Context()), "kubemark/stock has 2 replicas")
}

func TestANodeKeepsTheShapeThatItWasOrderedWith(t *testing.T) {
	older := &nodegroup.Spec{
		Name:      "renamed",
		Tenant:    nodegroup.Tenant{ClusterQuota: "w"},
		Resources: corev1.ResourceList{"cpu": resource.MustParse("16")},
	}
	f := start(t, hollowPod, controllerFor(older, "renamed-1"))
	testcheck.Equal(t, "other groups", []string{"renamed"}, f.OtherGroups())
	instances, err := f.Instances("renamed")
	testcheck.NoError(t, err)
	expected := instances[0].Expected
	got := fmt.Sprint(expected.Status.Allocatable.Cpu(), " ", expected.Labels[nodegroup.TenantLabel])
	testcheck.Equal(t, "its cores and tenant", "16 w", got)
}
