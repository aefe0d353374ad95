package quotaguard

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	volumehelper "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testpods"
	"github.com/quotamark/quotamark/nodegroup"
)

// scheduler is kube-scheduler's own framework and default profile. Unlike the guard, it
// is shown every node and pod anew for each question.
type scheduler struct {
	t         *testing.T
	framework framework.Framework
	snapshot  *schedulercache.Snapshot
	csiNodes  cache.Store

	nodes []*corev1.Node
	bound []*corev1.Pod
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newScheduler(ctx context.Context, t *testing.T, world *testpods.World) *scheduler {
	metrics.Register()
	profile := must(latest.Default()).Profiles[0]
	enabled := &profile.Plugins.MultiPoint.Enabled
	*enabled = slices.DeleteFunc(*enabled, func(p config.Plugin) bool {
		return p.Name == names.DynamicResources || p.Name == names.DefaultPreemption
	})
	factory := informers.NewSharedInformerFactory(nil, 0)
	s := &scheduler{t: t, snapshot: schedulercache.NewEmptySnapshot()}
	s.csiNodes = factory.Storage().V1().CSINodes().Informer().GetStore()
	s.framework = must(runtime.NewFramework(ctx, plugins.NewInTreeRegistry(), &profile,
		runtime.WithInformerFactory(factory), runtime.WithSnapshotSharedLister(s.snapshot), runtime.WithParallelism(1),
		runtime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister()))))

	s.add(factory.Storage().V1().StorageClasses().Informer().GetStore(), world.Class)
	for i, claim := range world.Claims {
		if claim.Status.Phase == corev1.ClaimBound {
			claim.Annotations = map[string]string{volumehelper.AnnBindCompleted: "yes"}
		}
		s.add(factory.Core().V1().PersistentVolumeClaims().Informer().GetStore(), claim)
		s.add(factory.Core().V1().PersistentVolumes().Informer().GetStore(), world.Volumes[i])
	}
	return s
}

func (s *scheduler) add(store cache.Store, object metav1.Object) {
	if err := store.Add(object); err != nil {
		s.t.Fatal(err)
	}
}

func (s *scheduler) fork() *scheduler {
	fork := *s
	fork.nodes, fork.bound = slices.Clone(s.nodes), slices.Clone(s.bound)
	return &fork
}

func csiNodeOf(name string) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       storagev1.CSINodeSpec{Drivers: testpods.Drivers(name)},
	}
}

func (s *scheduler) addNode(group *nodegroup.Spec, limited bool) *corev1.Node {
	node := group.Template(fmt.Sprint(group.Name, "-", len(s.nodes)))
	s.nodes = append(s.nodes, node)
	if limited {
		s.add(s.csiNodes, csiNodeOf(node.Name))
	}
	return node
}

// place binds a pod to the first of some nodes that passes every filter.
func (s *scheduler) place(pod *corev1.Pod, nodes []*corev1.Node) bool {
	*s.snapshot = *schedulercache.NewSnapshot(s.bound, s.nodes)
	state := framework.NewCycleState()
	_, status, _ := s.framework.RunPreFilterPlugins(s.t.Context(), state, pod)
	for _, node := range nodes {
		filtered := status
		if status.IsSuccess() {
			filtered = s.framework.RunFilterPlugins(s.t.Context(), state, pod, must(s.snapshot.Get(node.Name)))
		}
		if filtered.Code() == fwk.Error {
			s.t.Fatal(filtered)
		}
		if filtered.IsSuccess() {
			placed := *pod
			placed.Spec.NodeName = node.Name
			s.bound = append(s.bound, &placed)
			return true
		}
	}
	return false
}

// placeOnNew adds a node only if the pod then runs on it.
func (s *scheduler) placeOnNew(pod *corev1.Pod, group *nodegroup.Spec, limited bool) bool {
	if s.place(pod, []*corev1.Node{s.addNode(group, limited)}) {
		return true
	}
	s.nodes = s.nodes[:len(s.nodes)-1]
	return false
}

// nodesFor packs pods first fit, in their order, and then tries those that failed again.
func (s *scheduler) nodesFor(pods []*corev1.Pod, group *nodegroup.Spec, limited bool) int {
	trial := s.fork()
	place := func(pod *corev1.Pod) bool {
		return trial.place(pod, trial.nodes[len(s.nodes):]) || trial.placeOnNew(pod, group, limited)
	}
	for before := 0; before != len(pods); {
		before = len(pods)
		pods = slices.DeleteFunc(slices.Clone(pods), place)
	}
	return len(trial.nodes) - len(s.nodes)
}

// isPlain follows the manual's definition.
func isPlain(pod *corev1.Pod, all []*corev1.Pod) bool {
	repels := func(other *corev1.Pod) bool {
		terms := fwk.GetPodAntiAffinityTerms(other.Spec.Affinity)
		return len(terms) > 0 &&
			must(metav1.LabelSelectorAsSelector(terms[0].LabelSelector)).Matches(labels.Set(pod.Labels))
	}
	spec := &pod.Spec
	return len(spec.Volumes)+len(spec.TopologySpreadConstraints)+len(spec.Containers[0].Ports) == 0 &&
		spec.Affinity.PodAffinity == nil && spec.Affinity.PodAntiAffinity == nil && !slices.ContainsFunc(all, repels)
}

// scheduleSome gives each group up to two nodes, and returns the pods that the scheduler cannot put on them.
func (s *scheduler) scheduleSome(world *testpods.World, random *rand.Rand) (groups []Group, pending []*corev1.Pod) {
	for _, spec := range world.Groups {
		group := Group{Spec: spec}
		for range random.IntN(3) {
			node := s.addNode(spec, true)
			group.Instances = append(group.Instances, nodegroup.Instance{
				Name:     node.Name,
				NodeName: node.Name,
				State:    nodegroup.Running,
				Ordered:  now.Add(-time.Hour),
				Node:     node,
			})
		}
		groups = append(groups, group)
	}
	for i, pod := range world.Pods {
		pod.UID, pod.CreationTimestamp.Time = types.UID(pod.Name), now.Add(time.Duration(i-100)*time.Second)
	}
	pending = slices.Clone(world.Pods)
	for before := 0; before != len(pending); {
		before = len(pending)
		pending = slices.DeleteFunc(pending, func(pod *corev1.Pod) bool {
			random.Shuffle(len(s.nodes), func(i, j int) { s.nodes[i], s.nodes[j] = s.nodes[j], s.nodes[i] })
			return s.place(pod, s.nodes)
		})
	}
	for _, pod := range pending {
		unschedulable(pod)
	}
	return groups, pending
}

// A group's headroom is the nodes that the scheduler's own filters need for the pods that are pending.
func TestDemandAgreesWithTheScheduler(t *testing.T) {
	outcomes := map[int]int{}
	for seed := range uint64(400) {
		ctx, cancel := context.WithCancel(t.Context())
		world := testpods.New("a", seed)
		s := newScheduler(ctx, t, world)
		groups, pending := s.scheduleSome(world, rand.New(rand.NewPCG(seed, 1)))

		given := snapshot(quotaIn("a", "cpu=1000"))
		given.Groups, given.Claims, given.Volumes = groups, world.Claims, world.Volumes
		given.StorageClasses = []*storagev1.StorageClass{world.Class}
		for _, node := range s.nodes {
			given.CSINodes = append(given.CSINodes, csiNodeOf(node.Name))
		}
		var reader PodReader
		for _, pod := range slices.Concat(s.bound, pending) {
			read, _ := reader.Read(pod)
			given.Pods = append(given.Pods, read)
		}

		var plain, others []*corev1.Pod
		for _, pod := range pending {
			// Step 1 drops a pod that no group would take as things stand, unless it waits for another.
			fits := func(g Group) bool { return s.fork().placeOnNew(pod, g.Spec, len(g.Instances) > 0) }
			switch {
			case pod.Spec.Affinity.PodAffinity == nil && !slices.ContainsFunc(groups, fits):
			case isPlain(pod, world.Pods):
				plain = append(plain, pod)
			default:
				others = append(others, pod)
			}
		}
		for i, got := range Evaluate(given).Groups {
			// A group's attach limit is known only from a node that it has.
			want := s.nodesFor(slices.Concat(others, plain), groups[i].Spec, len(groups[i].Instances) > 0)
			outcomes[min(want, 3)]++
			if got.Headroom != want {
				t.Errorf("seed %d: group %s: got a headroom of %d, want the %d nodes that the scheduler needs",
					seed, got.Name, got.Headroom, want)
			}
		}
		cancel()
	}
	if min(outcomes[0], outcomes[1], outcomes[2], outcomes[3]) < 100 {
		t.Errorf("got these counts by headroom: %v, want at least 100 of each from 0 to 3", outcomes)
	}
}

// The virtual engine scores a node as the scheduler's own plugins do, but for what they give all nodes alike.
func TestScoresAgreeWithTheScheduler(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newScheduler(t.Context(), t, &testpods.World{Class: &storagev1.StorageClass{}})
		somePod := func(node string) *corev1.Pod {
			requests := list(fmt.Sprintf("cpu=%d memory=%dGi", random.IntN(5), random.IntN(9)))
			maps.DeleteFunc(requests, func(_ corev1.ResourceName, q resource.Quantity) bool { return q.IsZero() })
			containers := []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
			return &corev1.Pod{Spec: corev1.PodSpec{NodeName: node, Containers: containers}}
		}
		var reader placement.Reader
		var ours []*placement.Node
		for range 5 {
			spec := &nodegroup.Spec{Name: "g", Labels: map[string]string{"rack": fmt.Sprint(random.IntN(3))}}
			spec.Resources = list(fmt.Sprintf("cpu=%d memory=%dGi pods=9", 16+random.IntN(50), 32+random.IntN(99)))
			for _, key := range []string{"a", "b"}[:random.IntN(3)] {
				spec.Taints = append(spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
			}
			node := &placement.Node{NodeFacts: placement.FactsOf(s.addNode(spec, false))}
			for range random.IntN(4) {
				s.bound = append(s.bound, somePod(node.Object.Name))
				node.Pods = node.Pods.With(new(reader.Read(s.bound[len(s.bound)-1])))
			}
			ours = append(ours, node)
		}
		pod := somePod("")
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}}
		for rack := range random.IntN(3) {
			term := corev1.PreferredSchedulingTerm{Weight: 1 + random.Int32N(100)}
			term.Preference.MatchExpressions = []corev1.NodeSelectorRequirement{
				{Key: "rack", Operator: corev1.NodeSelectorOpIn, Values: []string{fmt.Sprint(rack)}},
			}
			terms := &pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
			*terms = append(*terms, term)
		}

		choice := placement.NewMatcher(new(reader.Read(pod)))
		var most placement.Preference
		for _, node := range ours {
			most = most.Max(choice.Preference(node.Object))
		}
		score := func(n *placement.Node) int64 {
			return choice.ResourceScore(n) + choice.Preference(n.Object).Score(most)
		}
		for i, theirs := 0, s.scores(pod); i < len(ours); i++ {
			testcheck.Equal(t, fmt.Sprintf("seed %d: the lead of node %d over the first", seed, i),
				theirs[i].TotalScore-theirs[0].TotalScore, score(ours[i])-score(ours[0]))
		}
	}
}

func (s *scheduler) scores(pod *corev1.Pod) []fwk.NodePluginScores {
	*s.snapshot = *schedulercache.NewSnapshot(s.bound, s.nodes)
	var nodes []fwk.NodeInfo
	for _, node := range s.nodes {
		nodes = append(nodes, must(s.snapshot.Get(node.Name)))
	}
	state := framework.NewCycleState()
	// As in the scheduler, a score plugin may read what its filter has left in the state.
	_, status, _ := s.framework.RunPreFilterPlugins(s.t.Context(), state, pod)
	testcheck.NoError(s.t, status.AsError())
	testcheck.NoError(s.t, s.framework.RunPreScorePlugins(s.t.Context(), state, pod, nodes).AsError())
	scores, status := s.framework.RunScorePlugins(s.t.Context(), state, pod, nodes)
	testcheck.NoError(s.t, status.AsError())
	return scores
}
