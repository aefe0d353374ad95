package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
)

var began = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// testCluster is a View that the test changes by hand between scans.
type testCluster struct {
	View
	loop *Loop
}

func newTestCluster(t *testing.T, flags ...string) *testCluster {
	settings, _, err := ParseFlags(false, flags)
	testcheck.NoError(t, err)
	return &testCluster{loop: New(settings)}
}

func (w *testCluster) addGroup(name string, cores int64) *Group {
	spec := nodegroup.Spec{Name: name, Resources: fake.Cores(cores)}
	w.Groups = append(w.Groups, Group{Name: name, MaxSize: func() int { return 9 }, Template: spec.Template(name)})
	return &w.Groups[len(w.Groups)-1]
}

func (w *testCluster) addNode(g *Group, name string) *corev1.Node {
	node := g.Template.DeepCopy()
	node.Name, node.Spec.ProviderID = name, name
	g.Instances = append(g.Instances, Instance{ProviderID: name})
	w.Nodes = append(w.Nodes, node)
	return node
}

// addPod adds a ReplicaSet's pod, which is pending if it has no node.
func (w *testCluster) addPod(cores int64, node string) *corev1.Pod {
	pod := fake.PendingPod("a", fmt.Sprint("pod-", len(w.Pods)), cores)
	pod.Spec.NodeName = node
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	w.Pods = append(w.Pods, pod)
	return pod
}

// scan runs a scan, applies the actions that set taints, and describes all of them.
func (w *testCluster) scan(after time.Duration) []string {
	return w.describe(w.loop.Scan(&w.View, began.Add(after)))
}

func (w *testCluster) describe(actions []Action) (described []string) {
	for _, action := range actions {
		text := strings.TrimPrefix(fmt.Sprintf("%T %[1]v", action), "autoscaler.")
		switch a := action.(type) {
		case SetTaints:
			a.Node.Spec.Taints = a.Taints
			text = "SetTaints " + a.Node.Name
			for _, taint := range a.Taints {
				text += " " + string(taint.Effect)
			}
		case Postpone:
			text = fmt.Sprint("Postpone ", cmp.Or(a.Node, a.Group), " ", a.Until.Sub(began))
		case Drain:
			text = fmt.Sprint("Drain ", a.Node.Name, " ", len(a.Pods))
		case ScaleDown:
			text = fmt.Sprint("ScaleDown ", a.Nodes[0].Name, " ", len(a.Nodes))
		}
		described = append(described, text)
	}
	return described
}

func TestTheLeastWasteWinsAndThenTheFirstGroup(t *testing.T) {
	w := newTestCluster(t)
	w.addGroup("wasteful", 64)
	for _, name := range []string{"first", "second", "third"} {
		w.addGroup(name, 3)
	}
	for range 5 {
		w.addPod(1, "")
	}
	// Any use of a map's order would show in so many tries.
	for range 100 {
		testcheck.Equal(t, "actions", []string{"ScaleUp {first 2}"}, w.scan(0))
	}
}

func TestItAsksOnlyForWhatIsMissingAndAllowed(t *testing.T) {
	w := newTestCluster(t)
	g := w.addGroup("g", 4)
	g.MinSize = 1
	testcheck.Equal(t, "with no pod", []string{"ScaleUp {g 1}"}, w.scan(0))
	g.Instances = []Instance{{ProviderID: "starting"}}
	for range 4 {
		w.addPod(4, "")
	}
	testcheck.Equal(t, "beside a node that is starting", []string{"ScaleUp {g 3}"}, w.scan(0))
	g.MaxSize = func() int { return 2 }
	testcheck.Equal(t, "under a lower MaxSize", []string{"ScaleUp {g 1}"}, w.scan(0))
}

func TestARefusalBacksAGroupOffForAWhile(t *testing.T) {
	w := newTestCluster(t)
	w.addGroup("best", 4)
	w.addGroup("next", 8)
	w.addPod(4, "")
	next := w.loop.recordResult(ScaleUp{"best", 1}, errors.New("refused"), began)
	testcheck.Equal(t, "what follows", []string{"BackOff {best a scale-up was refused}"}, w.describe(next))
	testcheck.Equal(t, "meanwhile", []string{"ScaleUp {next 1}"}, w.scan(4*time.Second))
	testcheck.Equal(t, "afterwards", []string{"ScaleUp {best 1}"}, w.scan(5*time.Second))
}

func TestANodeThatDoesNotStartIsGivenUp(t *testing.T) {
	w := newTestCluster(t, "--max-node-provision-time=1m")
	g := w.addGroup("g", 4)
	g.Instances = []Instance{{ProviderID: "failed", Failed: true}, {ProviderID: "slow"}}
	const backOff = "BackOff {g nodes did not start}"
	testcheck.Equal(t, "at once", []string{backOff, "GiveUp {g [failed]}"}, w.scan(0))
	g.Instances = g.Instances[1:]
	testcheck.Equal(t, "at the limit", nil, w.scan(time.Minute))
	testcheck.Equal(t, "past it", []string{backOff, "GiveUp {g [slow]}"}, w.scan(time.Minute+time.Second))
}

// underused has a pod of 1 core on n1 and one of 3 on n2, so that n1 is not needed.
func underused(t *testing.T, flags ...string) (*testCluster, *corev1.Pod) {
	w := newTestCluster(t, flags...)
	g := w.addGroup("g", 4)
	w.addNode(g, "n1")
	w.addNode(g, "n2")
	w.addPod(3, "n2")
	return w, w.addPod(1, "n1")
}

const marked = "SetTaints n1 PreferNoSchedule"

func TestAnUnneededNodeIsTaintedDrainedAndDeleted(t *testing.T) {
	w, _ := underused(t)
	testcheck.Equal(t, "at first", []string{marked}, w.scan(0))
	testcheck.Equal(t, "after 9 s", nil, w.scan(9*time.Second))
	testcheck.Equal(t, "after 10 s", []string{marked + " NoSchedule"}, w.scan(10*time.Second))
	testcheck.Equal(t, "in the next scan", []string{"Drain n1 1"}, w.scan(11*time.Second))
	w.Pods = w.Pods[:1]
	testcheck.Equal(t, "once it is empty", []string{"ScaleDown n1 1"}, w.scan(12*time.Second))
	for _, failed := range []Action{Drain{Node: w.Nodes[0]}, ScaleDown{Nodes: w.Nodes[:1]}} {
		next := w.loop.recordResult(failed, errors.New("no"), began)
		testcheck.Equal(t, "after a failure", []string{marked}, w.describe(next))
	}
}

func TestANodeThatIsNeededAgainLosesItsMark(t *testing.T) {
	w, _ := underused(t)
	w.scan(0)
	w.addPod(2, "n1")
	testcheck.Equal(t, "actions", []string{"SetTaints n1"}, w.scan(time.Second))
}

func TestANodeAtTheThresholdIsUnderused(t *testing.T) {
	w := newTestCluster(t)
	g := w.addGroup("g", 4)
	for _, name := range []string{"n1", "n2"} {
		w.addPod(2, w.addNode(g, name).Name)
	}
	testcheck.Equal(t, "actions", []string{marked}, w.scan(0))
}

func TestAnUnremovableNodeIsSkippedUntilItsRecheck(t *testing.T) {
	// A view need not show it while nothing changes.
	for _, gap := range []time.Duration{time.Second, time.Hour} {
		w, pod := underused(t, "--unremovable-node-recheck-timeout=5m")
		pod.OwnerReferences = nil
		for at := time.Duration(0); at < 7*time.Minute; at += gap {
			w.scan(at)
		}
		w.Pods = w.Pods[:1]
		testcheck.Equal(t, "once it is empty", []string{"Postpone n1 10m0s"}, w.scan(7*time.Minute))
		testcheck.Equal(t, "at the recheck", []string{marked}, w.scan(10*time.Minute))
	}
}

func TestNewPodsWaitForMoreUnlessTheirSchedulerIsBypassed(t *testing.T) {
	w := newTestCluster(t, "--bypassed-scheduler-names=")
	g := w.addGroup("g", 4)
	w.addPod(1, "").CreationTimestamp.Time = began
	testcheck.Equal(t, "at first", []string{"Postpone g 2s"}, w.scan(time.Second))
	testcheck.Equal(t, "after 2 s", []string{"ScaleUp {g 1}"}, w.scan(2*time.Second))

	pod := w.addPod(1, "")
	pod.CreationTimestamp.Time = began.Add(time.Second)
	pod.Spec.Containers[0].Resources.Requests["nvidia.com/gpu"] = resource.MustParse("1")
	g.Template = g.Template.DeepCopy()
	g.Template.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("1")
	testcheck.Equal(t, "with GPUs", []string{"Postpone g 31s"}, w.scan(2*time.Second))

	g.Instances = []Instance{{ProviderID: "starting"}}
	w.addPod(4, "").CreationTimestamp.Time = began.Add(time.Minute)
	testcheck.Equal(t, "beside old pods that have a node coming", []string{"ScaleUp {g 1}"}, w.scan(time.Minute))

	for flag, want := range map[string]bool{"--v=1": true, "--bypassed-scheduler-names=default-scheduler": false} {
		settings, _, err := ParseFlags(true, []string{flag})
		testcheck.NoError(t, err)
		testcheck.Equal(t, "with stock timers and "+flag, want, settings.WaitsForMorePods)
	}
}

func TestWhatBlocksScaleDown(t *testing.T) {
	for name, keep := range map[string]func(*testCluster, *corev1.Pod){
		"the minimum":              func(w *testCluster, _ *corev1.Pod) { w.Groups[0].MinSize = 2 },
		"a pod with no controller": func(_ *testCluster, pod *corev1.Pod) { pod.OwnerReferences = nil },
		"no room elsewhere":        func(w *testCluster, _ *corev1.Pod) { w.addPod(1, "n2") },
		"the flag":                 func(w *testCluster, _ *corev1.Pod) { w.loop.settings.ScaleDown = false },
		"a pod's annotation": func(_ *testCluster, pod *corev1.Pod) {
			pod.Annotations = map[string]string{workload.SafeToEvictAnnotation: "false"}
		},
		"a recent scale-up": func(w *testCluster, _ *corev1.Pod) {
			w.loop.recordResult(ScaleUp{}, nil, began.Add(5*time.Second))
		},
	} {
		w, pod := underused(t)
		keep(w, pod)
		w.scan(0)
		testcheck.Equal(t, name, nil, w.scan(10*time.Second))
	}
}

func TestStockBackoffDoublesAndResets(t *testing.T) {
	settings, _, err := ParseFlags(true, []string{"--scan-interval=2s"})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "scan interval and unneeded time", "2s 10m0s",
		fmt.Sprint(settings.ScanInterval, settings.UnneededTime))
	l, now := New(settings), time.Unix(0, 0)
	var got []float64
	for _, hours := range []time.Duration{0, 1, 1, 1, 1, 4} {
		now = now.Add(hours * time.Hour)
		l.backOff("g", "", now)
		got = append(got, l.memoryOf("g").backoff.length.Minutes())
	}
	testcheck.Equal(t, "minutes", []float64{5, 10, 20, 30, 30, 5}, got)
}
