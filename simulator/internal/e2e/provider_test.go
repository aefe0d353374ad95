package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
)

func TestBackendConformance(t *testing.T) {
	for _, backend := range []string{builder.Kubemark, builder.Kwok} {
		t.Run(backend, func(t *testing.T) { testANodesWholeLife(t, backend) })
	}
}

func testANodesWholeLife(t *testing.T, backend string) {
	w := newWorld(t)
	w.host()
	config := w.config(`{name: @, backend: ` + backend + `, minSize: 1, maxSize: 5, tenant: {namespace: @}, node: {
		resources: {cpu: 7500m, memory: 52Gi, pods: 30, hugepages-2Mi: 1Gi}, gpu: {type: v100, count: 2},
		labels: {topology.kubernetes.io/zone: a, node-role.kubernetes.io/worker: ""},
		taints: [{key: gpu, effect: NoSchedule}]}}`)
	provider := w.provider(config, builder.Options{})
	group, ctx := provider.NodeGroups()[0], t.Context()

	check(t, group.IncreaseSize(ctx, 3))
	equal(t, "target straight after the grant", 3, group.TargetSize())
	nodes := w.awaitNodes("@", 3)

	got, want := nodes[0], group.TemplateNodeInfo()
	want.Labels[corev1.LabelHostname] = got.Name
	diff := cmp.Diff(want.Status.Allocatable, got.Status.Allocatable) +
		cmp.Diff(want.Status.Capacity, got.Status.Capacity) +
		cmp.Diff(want.Labels, got.Labels) +
		cmp.Diff(want.Spec.Taints, got.Spec.Taints)
	if diff != "" {
		t.Errorf("the node differs from its template (-template +node):\n%s", diff)
	}
	equal(t, "provider ID", "kubemark://"+got.Name, got.Spec.ProviderID)
	equal(t, "group", group, provider.NodeGroupForNode(got))
	wantGPU := cloudprovider.GPUConfig{Label: provider.GPULabel(), Type: "v100", Resource: "nvidia.com/gpu"}
	equal(t, "GPU", wantGPU, *provider.GetNodeGpuConfig(got))
	eventually(t, "running instances", 3, func() int {
		notRunning := func(i nodegroup.Instance) bool { return i.State != nodegroup.Running }
		return len(slices.DeleteFunc(group.Nodes(), notRunning))
	})

	restarted := w.provider(config, builder.Options{Passive: true})
	equal(t, "target after a restart", 3, restarted.NodeGroups()[0].TargetSize())

	testcheck.Is(t, "cancelling a registered node", cloudprovider.ErrTooFew, group.DecreaseTargetSize(ctx, -1))
	testcheck.Is(t, "deleting a batch below the minimum", cloudprovider.ErrTooFew, group.DeleteNodes(ctx, nodes))
	equal(t, "target after both refusals", 3, group.TargetSize())

	for range 2 {
		check(t, group.DeleteNodes(ctx, nodes[:2]))
		equal(t, "target straight after the deletion", 1, group.TargetSize())
	}
	w.awaitNodes("@", 1)
	check(t, group.ForceDeleteNodes(ctx, nodes))
	w.awaitNodes("@", 0)
	eventually(t, "instances", 0, func() int { return len(group.Nodes()) })
	equal(t, "controllers", 0, w.controllerCount())
	equal(t, "a deleted node's group", nil, provider.NodeGroupForNode(got))
	equal(t, "HasInstance of the deleted node "+got.Name, false, must(provider.HasInstance(got)))
}

func TestDecreaseTargetSizeCancelsOnlyUnregisteredNodes(t *testing.T) {
	w := newWorld(t)
	group := w.provider(w.config(fourCores), builder.Options{}).NodeGroups()[0]
	check(t, group.IncreaseSize(t.Context(), 3))
	registered := group.Nodes()[0].Name
	node := w.config(fourCores).Specs()[0].Template(registered)
	must(w.client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}))
	eventually(t, "state", nodegroup.Running, func() nodegroup.State { return group.Nodes()[0].State })

	testfiles.WantError(t, group.DecreaseTargetSize(t.Context(), -3), "only 2 have not registered")
	check(t, group.DecreaseTargetSize(t.Context(), -2))
	equal(t, "target", 1, group.TargetSize())
	eventually(t, "instances", 1, func() int { return len(group.Nodes()) })
	equal(t, "the controller that is left", registered, w.controllers()[0].Name)
}

func TestConcurrentDeletionsStopAtTheMinimum(t *testing.T) {
	w := newWorld(t)
	config := w.config("{name: @, minSize: 4, maxSize: 10, tenant: {namespace: @}}", "{name: @-other, maxSize: 1}")
	provider := w.provider(config, builder.Options{})
	group := provider.NodeGroups()[0]
	check(t, group.IncreaseSize(t.Context(), 10))
	err := provider.NodeGroups()[1].DeleteNodes(t.Context(), []*corev1.Node{placeholder(group.Nodes()[0])})
	testfiles.WantError(t, err, "is not in group")

	var (
		deleted atomic.Int32
		wg      sync.WaitGroup
	)
	for _, instance := range group.Nodes() {
		wg.Go(func() {
			if group.DeleteNodes(t.Context(), []*corev1.Node{placeholder(instance)}) == nil {
				deleted.Add(1)
			}
		})
	}
	wg.Wait()
	equal(t, "deleted", 6, deleted.Load())
	eventually(t, "instances", 4, func() int { return len(group.Nodes()) })
	eventually(t, "controllers", 4, w.controllerCount)
}

func TestWhatTheHostRefusesShowsOnTheInstance(t *testing.T) {
	for resource, code := range map[string]string{"replicationcontrollers": "CreateFailed", "pods": "HostRefusedPod"} {
		t.Run(resource, func(t *testing.T) {
			w := newWorld(t)
			w.limitHost(resource)
			config := w.config("{name: @, minSize: 1, maxSize: 5, tenant: {namespace: @}}")
			provider := w.provider(config, builder.Options{})
			group := provider.NodeGroups()[0]
			check(t, group.IncreaseSize(t.Context(), 1))
			poll(t, "the instance's failure", func() string {
				got := group.Nodes()[0].Failure
				if got == nil || got.Code != code || !got.OutOfResources ||
					!strings.Contains(got.Message, "exceeded quota") {
					return fmt.Sprintf("got %+v, want %s, OutOfResources and %q", got, code, "exceeded quota")
				}
				return ""
			})
			failed := placeholder(group.Nodes()[0])
			equal(t, "the placeholder's group", group, provider.NodeGroupForNode(failed))
			check(t, group.DeleteNodes(t.Context(), []*corev1.Node{failed}))
			equal(t, "target, below the minimum", 0, group.TargetSize())
			eventually(t, "instances", 0, func() int { return len(group.Nodes()) })
		})
	}
}

// limitHost lets no more of a resource into the host's namespace, and returns the quota that does so.
func (w *world) limitHost(resource string) string {
	manifest := "{apiVersion: v1, kind: ResourceQuota, metadata: {name: host, namespace: @-system}, " +
		"spec: {hard: {" + resource + ": 0}}}"
	w.apply(manifest)
	// Admission reads quotas from a cache, so probe it with dry runs until it enforces this one.
	core, dryRun := w.client.CoreV1(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	meta := metav1.ObjectMeta{Name: "probe", Labels: map[string]string{"name": "probe"}}
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}}
	controller := &corev1.ReplicationController{
		ObjectMeta: meta,
		Spec:       corev1.ReplicationControllerSpec{Template: &corev1.PodTemplateSpec{ObjectMeta: meta, Spec: spec}},
	}
	eventuallyContains(w.t, "the host's errors under a quota on "+resource, "exceeded quota", func() string {
		_, podErr := core.Pods(w.system()).Create(w.t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: spec}, dryRun)
		_, controllerErr := core.ReplicationControllers(w.system()).Create(w.t.Context(), controller, dryRun)
		return fmt.Sprint(podErr, controllerErr)
	})
	return manifest
}

func TestANodeThatRegistersAfterItsCancellationIsCharged(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 4"))
	config := w.config(fourCores)
	first := w.provider(config, builder.Options{})
	group := first.NodeGroups()[0]
	check(t, group.IncreaseSize(t.Context(), 1))
	late := config.Specs()[0].Template(group.Nodes()[0].Name)
	check(t, group.DecreaseTargetSize(t.Context(), -1))
	eventually(t, "instances", 0, func() int { return len(group.Nodes()) })
	check(t, first.Cleanup())

	delete(late.Labels, nodegroup.GroupLabel) // a kubelet may not set it
	must(w.client.CoreV1().Nodes().Create(t.Context(), late, metav1.CreateOptions{}))
	passive := w.provider(config, builder.Options{Passive: true}).NodeGroups()[0]
	testfiles.WantError(t, passive.IncreaseSize(t.Context(), 1), "4 of 4 taken")

	active := w.provider(config, builder.Options{}).NodeGroups()[0]
	eventually(t, "a grant, once that Node is gone", nil, func() error { return active.IncreaseSize(t.Context(), 1) })
}

func TestANewLeaderBringsBackANodeThatWasDeletedBeforeItLed(t *testing.T) {
	w := newWorld(t)
	w.host()
	config := w.config(fourCores)
	first := w.provider(config, builder.Options{})
	check(t, first.NodeGroups()[0].IncreaseSize(t.Context(), 1))
	node := w.awaitNodes("@", 1)[0]
	check(t, first.Cleanup())

	var leading atomic.Bool
	group := w.provider(config, builder.Options{Leading: leading.Load}).NodeGroups()[0]
	check(t, w.client.CoreV1().Nodes().Delete(t.Context(), node.Name, metav1.DeleteOptions{}))
	eventually(t, "state", nodegroup.Creating, func() nodegroup.State { return group.Nodes()[0].State })
	leading.Store(true)
	equal(t, "the Node that is back", node.Name, w.awaitNodes("@", 1)[0].Name)
}
