package placement_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// now is the time at which the tests look at their nodes.
var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// reader is shared, so that equal pods have the same Spec, as they do in a real caller.
var reader placement.Reader

const (
	zoneKey = corev1.LabelTopologyZone
	hostKey = corev1.LabelHostname
	// unplaced stands for the node index of a pod that got no node.
	unplaced = -1
)

type (
	pods  = []*placement.Pod
	nodes = []*placement.Node

	podOption  func(*corev1.Pod)
	nodeOption func(*placement.Node)
)

// apiPod returns a pod in the default namespace that has the label app and requests one CPU.
func apiPod(app string, options ...podOption) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app, Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{
			Affinity:   &corev1.Affinity{},
			Containers: []corev1.Container{{Name: "main", Resources: cpuRequest("1")}},
		},
	}
	for _, option := range options {
		option(p)
	}
	return p
}

func pod(app string, options ...podOption) *placement.Pod {
	return new(reader.Read(apiPod(app, options...)))
}

func replicas(count int, app string, options ...podOption) (all pods) {
	for range count {
		all = append(all, pod(app, options...))
	}
	return all
}

// sized returns a plain pod for each CPU request.
func sized(requests ...string) (all pods) {
	for _, request := range requests {
		all = append(all, pod("web", cpu(request)))
	}
	return all
}

func cpuRequest(quantity string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(quantity)}}
}

func requesting(name corev1.ResourceName, quantity string) podOption {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(quantity) }
}

func cpu(quantity string) podOption { return requesting(corev1.ResourceCPU, quantity) }

func memory(quantity string) podOption { return requesting(corev1.ResourceMemory, quantity) }

func inNamespace(name string) podOption { return func(p *corev1.Pod) { p.Namespace = name } }

func labeled(key, value string) podOption { return func(p *corev1.Pod) { p.Labels[key] = value } }

func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: now} }

func static(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"} }

// daemon returns a pod of the DaemonSet with the given name.
func daemon(name string, options ...podOption) *placement.Pod {
	p := apiPod(name, options...)
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: name, Controller: new(true)}}
	return new(reader.Read(p))
}

func selectsZone(name string) podOption {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{zoneKey: name} }
}

func nodesWith(key, value string) *corev1.NodeSelector {
	requirement := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	return &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}},
	}
}

// tolerant tolerates every dedicatedTaint.
func tolerant(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
}

func hostPort(port int32) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: port}}
	}
}

func appSelector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// near requires a pod of the app in the same topology domain.
func near(app, topologyKey string) podOption {
	terms := []corev1.PodAffinityTerm{{LabelSelector: appSelector(app), TopologyKey: topologyKey}}
	return func(p *corev1.Pod) {
		p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
}

// avoids forbids a pod of the app in the same topology domain.
func avoids(app, topologyKey string) podOption {
	return antiAffinity(corev1.PodAffinityTerm{LabelSelector: appSelector(app), TopologyKey: topologyKey})
}

func antiAffinity(terms ...corev1.PodAffinityTerm) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
}

// spread spreads the pod's own app with a maxSkew of 1, unless the changes say otherwise.
func spread(topologyKey string, changes ...func(*corev1.TopologySpreadConstraint)) podOption {
	return func(p *corev1.Pod) {
		constraint := corev1.TopologySpreadConstraint{
			MaxSkew:           1,
			TopologyKey:       topologyKey,
			WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector:     appSelector(p.Labels["app"]),
		}
		for _, change := range changes {
			change(&constraint)
		}
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, constraint)
	}
}

func scheduleAnyway(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }

// node returns a node or template with 4 CPUs and 8 GiB, which has been Ready for an hour.
func node(name string, options ...nodeOption) *placement.Node {
	n := &placement.Node{}
	n.Object = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{hostKey: name}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("4"),
			corev1.ResourceMemory: resource.MustParse("8Gi"),
			corev1.ResourcePods:   resource.MustParse("110"),
		}},
	}
	readyFor(time.Hour)(n)
	for _, option := range options {
		option(n)
	}
	n.NodeFacts = placement.FactsOf(n.Object)
	return n
}

func readyFor(age time.Duration) nodeOption {
	return func(n *placement.Node) {
		n.Object.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-age))},
		}
	}
}

func zone(name string) nodeOption { return func(n *placement.Node) { n.Object.Labels[zoneKey] = name } }

func allocatable(name corev1.ResourceName, quantity string) nodeOption {
	return func(n *placement.Node) { n.Object.Status.Allocatable[name] = resource.MustParse(quantity) }
}

func dedicatedTaint(effect corev1.TaintEffect) corev1.Taint {
	return corev1.Taint{Key: "dedicated", Effect: effect}
}

func tainted(effect corev1.TaintEffect) nodeOption {
	return func(n *placement.Node) { n.Object.Spec.Taints = []corev1.Taint{dedicatedTaint(effect)} }
}

func running(bound ...*placement.Pod) nodeOption {
	return func(n *placement.Node) { n.Pods = n.Pods.With(bound...) }
}

func withNodes(all ...*placement.Node) placement.Objects { return placement.Objects{Nodes: all} }

func rejected(message string) *placement.Mismatch { return &placement.Mismatch{Filter: message} }

// fitCase asks whether a new node could take one pod. A nil want means that it could.
type fitCase struct {
	name     string
	objects  placement.Objects
	template *placement.Node
	pod      *placement.Pod
	want     *placement.Mismatch
}

func runFitCases(t *testing.T, cases []fitCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.objects.Templates = nodes{c.template}
			cluster := placement.NewCluster(c.objects, pods{c.pod})
			pending := cluster.Pending[0]
			testcheck.Equal(t, "Explain", c.want, cluster.Simulate().Explain(pending, c.template))
			testcheck.Equal(t, "Fits", c.want == nil, cluster.Simulate().Fits(pending, c.template))
		})
	}
}

// assignment holds the node index of each pending pod.
type assignment []int

func newAssignment(cluster *placement.Cluster) assignment {
	return slices.Repeat(assignment{unplaced}, len(cluster.Pending))
}

func (a assignment) record(p *placement.PendingPod, index int) { a[p.Index] = index }

// packCase places pods on the nodes of its objects.
type packCase struct {
	name    string
	objects placement.Objects
	pods    pods
	accept  placement.AllowedNodes
	want    assignment
}

func runPackCases(t *testing.T, cases []packCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			var wantLeft []int
			for i, index := range c.want {
				if index == unplaced {
					wantLeft = append(wantLeft, i)
				}
			}
			cluster := placement.NewCluster(c.objects, c.pods)
			// The second simulation finds the cluster's caches filled, and must give the same answer.
			for _, run := range []string{"first simulation", "second simulation"} {
				got := newAssignment(cluster)
				packer := cluster.Simulate().NewPacker(c.objects.Nodes...)
				var left []int
				for _, p := range packer.PlaceAll(cluster.Pending, c.accept, got.record) {
					left = append(left, p.Index)
				}
				testcheck.Equal(t, run+": node of each pod", c.want, got)
				testcheck.Equal(t, run+": pods left", wantLeft, left)
			}
		})
	}
}

// estimateCase places pods on new nodes. A limit of 0 allows one node for each pod.
type estimateCase struct {
	name     string
	objects  placement.Objects
	template *placement.Node
	pods     pods
	limit    int
	want     assignment
}

func runEstimateCases(t *testing.T, cases []estimateCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.objects.Templates = nodes{c.template}
			cluster := placement.NewCluster(c.objects, c.pods)
			check := func(run string, s *placement.Simulation) {
				got := newAssignment(cluster)
				packer := s.Estimate(c.template, cluster.Pending, cmp.Or(c.limit, len(c.pods)), got.record)
				testcheck.Equal(t, run+": node of each pod", c.want, got)
				testcheck.Equal(t, run+": new nodes", slices.Max(c.want)+1, packer.Len())
			}
			check("without a fork", cluster.Simulate())
			// Forks share work through their parent, and must give the same answer.
			parent := cluster.Simulate()
			check("first fork", parent.Fork())
			check("second fork", parent.Fork())
		})
	}
}
