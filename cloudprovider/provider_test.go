package cloudprovider

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// fixture has the group g, of 4-core nodes under a quota of 20 cores, and the shared group other.
type fixture struct {
	*Provider
	t       *testing.T
	cluster *fake.Cluster
	g       *NodeGroup
}

// start returns a fixture in which g has the nodes that running names. The gate's leader loop does not run, so a
// granted node never registers.
func start(t *testing.T, config Config, minSize int, running ...string) *fixture {
	t.Helper()
	cluster, spec := fake.New(), fake.Group("g", "a")
	spec.MinSize, spec.Labels = minSize, map[string]string{"accelerator": "h100"}
	cluster.SetQuota("a", 20)
	for _, name := range running {
		cluster.SetNode(spec.Template(name))
	}
	groups := []*nodegroup.Spec{spec, fake.Group("other", "")}
	cluster.SetNode(groups[1].Template("other-1"))
	var err error
	config.Gate, err = gate.New(gate.Config{Access: cluster.Access(), Groups: groups, Backends: cluster.Backends()})
	testcheck.NoError(t, err)
	testcheck.NoError(t, config.Gate.Start(t.Context()))
	provider := New(config)
	return &fixture{provider, t, cluster, provider.NodeGroup("g")}
}

type sizes struct{ Min, Target, Max int }

func (f *fixture) refresh() sizes {
	f.t.Helper()
	testcheck.NoError(f.t, f.Refresh(f.t.Context()))
	return sizes{f.g.MinSize(), f.g.TargetSize(), f.g.MaxSize()}
}

func nodes(names ...string) (nodes []*corev1.Node) {
	for _, name := range names {
		nodes = append(nodes, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: nodegroup.ProviderIDPrefix + name}})
	}
	return nodes
}

func TestMaxSizeShowsWhatTheQuotaAllows(t *testing.T) {
	f := start(t, Config{}, 3, "g-1")
	testcheck.Equal(t, "MaxSize before the first Refresh", 0, f.g.MaxSize())
	testcheck.Equal(t, "sizes", sizes{3, 1, 5}, f.refresh())
	testcheck.Equal(t, "Debug", "g (3:5), limited by quota a/quota, cpu: 4 of 20 taken", f.g.Debug())
	f.cluster.SetQuota("a", 8)
	testcheck.Equal(t, "sizes under a quota below minSize", sizes{2, 1, 2}, f.refresh())
	f.cluster.Fail(fake.ReadQuotas, errors.New("broken"))
	testcheck.Equal(t, "sizes while the quota cannot be read", sizes{1, 1, 1}, f.refresh())
}

func TestObserversAreNotifiedOfEachDecision(t *testing.T) {
	var observed []string
	f := start(t, Config{
		Observers: []Observer{{}, {
			Refreshed: func(r gate.Reading) {
				observed = append(observed, fmt.Sprint("headroom ", r.Groups[0].Headroom))
			},
			Decided: func(group string, count int, err error) {
				observed = append(observed, fmt.Sprint(group, count, err == nil))
			},
		}},
		Stop: func() { observed = append(observed, "stopped") },
	}, 0)
	f.refresh()
	testcheck.NoError(t, f.g.IncreaseSize(t.Context(), 4))
	testfiles.WantError(t, f.g.AtomicIncreaseSize(t.Context(), 2), "cannot grow by 2, 1 would fit")
	testcheck.Is(t, "a request for no node", ErrInvalid, f.g.IncreaseSize(t.Context(), 0))
	_, err := f.Peek(t.Context())
	testcheck.NoError(t, errors.Join(err, f.Cleanup()))
	testcheck.Equal(t, "what was observed", []string{"headroom 5", "g4 true", "g2 false", "stopped"}, observed)
	testcheck.Equal(t, "TargetSize", 4, f.g.TargetSize())
}

func TestDeleteNodesTakesAllOrNone(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []*corev1.Node
		err   error
		left  int
	}{
		"down to the minimum":      {nodes("g-1", "g-2"), nil, 1},
		"below it":                 {nodes("g-1", "g-2", "g-3"), ErrTooFew, 3},
		"with another group's":     {nodes("g-1", "other-1"), ErrInvalid, 3},
		"with another cloud's":     {[]*corev1.Node{{Spec: corev1.NodeSpec{ProviderID: "gce://g-1"}}}, ErrInvalid, 3},
		"with one that has gone":   {nodes("g-1", "g-9"), nil, 2},
		"with the same node twice": {nodes("g-1", "g-1"), nil, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, Config{}, 1, "g-1", "g-2", "g-3")
			testcheck.Is(t, "DeleteNodes", c.err, f.g.DeleteNodes(t.Context(), c.nodes))
			testcheck.Equal(t, "TargetSize", c.left, f.g.TargetSize())
		})
	}
	f := start(t, Config{}, 1, "g-1")
	testcheck.NoError(t, f.g.ForceDeleteNodes(t.Context(), nodes("g-1")))
	testcheck.Equal(t, "TargetSize after a forced deletion", 0, f.g.TargetSize())
}

func TestDecreaseTargetSizeCancelsTheNewestThatHasNotRegistered(t *testing.T) {
	f := start(t, Config{}, 0, "g-1")
	testcheck.NoError(t, f.g.IncreaseSize(t.Context(), 1))
	older := f.g.Nodes()
	f.cluster.Clock.Step(time.Second)
	testcheck.NoError(t, f.g.IncreaseSize(t.Context(), 2))

	testcheck.Is(t, "a positive number", ErrInvalid, f.g.DecreaseTargetSize(t.Context(), 1))
	testcheck.Is(t, "a registered node", ErrTooFew, f.g.DecreaseTargetSize(t.Context(), -4))
	testcheck.NoError(t, f.g.DecreaseTargetSize(t.Context(), -2))
	isDeleting := func(i nodegroup.Instance) bool { return i.State == nodegroup.Deleting }
	testcheck.Equal(t, "the instances that are left", older, slices.DeleteFunc(f.g.Nodes(), isDeleting))
}

func TestHasInstance(t *testing.T) {
	f := start(t, Config{}, 0, "g-1")
	foreign := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "gce://g-1"}}
	for name, c := range map[string]struct {
		node *corev1.Node
		has  bool
		err  error
	}{
		"a node":                   {nodes("g-1")[0], true, nil},
		"a placeholder Node":       {&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kubemark://g-1"}}, true, nil},
		"a Node that is left over": {f.g.TemplateNodeInfo(), false, nil},
		"another cloud's":          {foreign, true, ErrNotImplemented},
	} {
		has, err := f.HasInstance(c.node)
		if has != c.has {
			t.Errorf("%s: HasInstance returned %t for the Node %q with the provider ID %q, want %t",
				name, has, c.node.Name, c.node.Spec.ProviderID, c.has)
		}
		testcheck.Is(t, name, c.err, err)
	}
}

func TestGPUs(t *testing.T) {
	f := start(t, Config{GPULabel: "accelerator", GPUResources: []corev1.ResourceName{"amd.com/gpu"}}, 0)
	want := []string{"h100", "nvidia-tesla-k80", "nvidia-tesla-p100", "nvidia-tesla-v100"}
	testcheck.Equal(t, "types", want, slices.Sorted(maps.Keys(f.GetAvailableGPUTypes())))
	testcheck.Equal(t, "a node with no GPU", nil, f.GetNodeGpuConfig(&corev1.Node{}))
	node := f.g.TemplateNodeInfo()
	testcheck.Equal(t, "before it shows its GPUs",
		&GPUConfig{Label: "accelerator", Type: "h100", Resource: "nvidia.com/gpu"}, f.GetNodeGpuConfig(node))
	node.Status.Allocatable["amd.com/gpu"] = resource.MustParse("1")
	testcheck.Equal(t, "once it does",
		&GPUConfig{Label: "accelerator", Type: "h100", Resource: "amd.com/gpu"}, f.GetNodeGpuConfig(node))
}
