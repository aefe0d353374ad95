package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/builder"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

const (
	// budget is how many nodes the workspace's quota pays for.
	budget = 4
	hollow = "hollow"
	fake   = "fake"
	// pool is a shared group, and poolDemand how many of its nodes the pods within quota need.
	pool       = "pool"
	poolDemand = 2
)

func TestFaults(t *testing.T) {
	soakRounds(t, faults, func(t *testing.T, seed uint64) func(string) { return newSoak(t, seed).round })
}

// soakRounds spreads the injected faults over a few seeded runs, each on a control plane of its own, which start sets
// up. By default every fault comes once; SOAK_ROUNDS asks for more.
func soakRounds[Fault any](t *testing.T, faults map[string]Fault, start func(*testing.T, uint64) (round func(string))) {
	t.Parallel()
	rounds := must(strconv.Atoi(cmp.Or(os.Getenv("SOAK_ROUNDS"), fmt.Sprint(len(faults)))))
	first := must(strconv.ParseUint(cmp.Or(os.Getenv("SOAK_SEED"), "1"), 10, 64))
	names := slices.Sorted(maps.Keys(faults))
	random := rand.New(rand.NewPCG(first, 0))
	var order []string
	for len(order) < rounds {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		order = append(order, names...)
	}
	var (
		mu       sync.Mutex
		survived = map[string]int{}
	)
	t.Cleanup(func() { t.Logf("%d rounds; faults survived: %v", rounds, survived) })
	for i, batch := range slices.Collect(slices.Chunk(order[:rounds], max((rounds+4)/5, 5))) {
		seed := first + uint64(i)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			round := start(t, seed)
			for _, name := range batch {
				round(name)
				if t.Failed() {
					return
				}
				mu.Lock()
				survived[name]++
				mu.Unlock()
			}
		})
	}
}

// soak is a provider with a dedicated group on each backend, under one workspace quota, a shared group and an auditor.
type soak struct {
	*world
	random   *rand.Rand
	network  *network
	hostNode *hollowhost.Host
	auditor  *auditor.Auditor
	// kubeconfig reaches the API server through network.
	kubeconfig string
	flags      []string
	address    string
	provider   *served
	fault      string
}

func newSoak(t *testing.T, seed uint64) *soak {
	s := &soak{random: rand.New(rand.NewPCG(seed, 1)), network: &network{}}
	s.world = ownCluster(t, kueue.Kinds...).world(t)
	check(t, s.StartKwok())
	s.hostNode = s.host()
	s.apply(namespace("@", "workspace: @"), namespace("@-b", "workspace: @"),
		workspaceQuota("@", fmt.Sprint("requests.cpu: ", 4*budget+3)))
	s.addDemand()
	s.auditor = must(auditor.Start(t.Context(), auditor.Config{
		Cluster:       s.Config,
		Namespace:     s.system(),
		Host:          s.Config,
		HostNamespace: s.system(),
		ScanInterval:  100 * time.Millisecond,
	}))
	s.kubeconfig = s.proxied(t, s.network.handle)
	s.configure(nil)
	s.address = fmt.Sprint("127.0.0.1:", must(process.FreePort()))
	s.restart()
	s.fill()
	s.awaitConsistent()
	return s
}

// addDemand leaves pods pending for good, since no scheduler takes them. Some are over their quota.
func (s *soak) addDemand() {
	s.apply(namespace("@-c", ""), strings.NewReplacer(
		"name: waiting", "name: waiting, namespace: @-c", "spec: {containers", "spec: {schedulerName: none, containers",
	).Replace(deployment("waiting", poolDemand+3, "cpu: 4")))
	waiting := s.client.CoreV1().Pods(s.expand("@-c"))
	marked := []byte(
		`{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}}`)
	eventually(s.t, "pending pods", poolDemand+3, func() int {
		list := must(waiting.List(s.t.Context(), metav1.ListOptions{}))
		for _, pod := range list.Items {
			must(waiting.Patch(s.t.Context(), pod.Name, types.MergePatchType, marked, metav1.PatchOptions{}, "status"))
		}
		return len(list.Items)
	})
	s.apply(quotaIn("@-c", fmt.Sprint("requests.cpu: ", 4*poolDemand)))
}

// configure sets the groups that the next provider starts with. change may be nil.
func (s *soak) configure(change func(groups map[string]string)) {
	groups := map[string]string{
		hollow: "{name: hollow, maxSize: 9, tenant: {namespace: @}, node: {resources: {cpu: 4}}}",
		fake:   "{name: fake, maxSize: 9, backend: kwok, tenant: {namespace: @-b}, node: {resources: {cpu: 4}}}",
		pool:   "{name: pool, maxSize: 9, backend: kwok, node: {resources: {cpu: 4}}}",
	}
	if change != nil {
		change(groups)
	}
	path := s.configFile(groups[hollow], groups[fake], groups[pool])
	s.auditor.Reconfigure(must(builder.Load(path, nil)).Specs())
	s.flags = []string{"--config", path, "--kubeconfig", s.kubeconfig, "--leader-elect-lease-duration=4s"}
}

// reconfigure restarts the provider with a text replaced in one group. undo restarts it with the original groups.
func (s *soak) reconfigure(group, old, replacement string) (undo func()) {
	restartWith := func(change func(map[string]string)) {
		s.kill()
		s.network.heal()
		s.configure(change)
		s.restart()
	}
	restartWith(func(groups map[string]string) { groups[group] = strings.Replace(groups[group], old, replacement, 1) })
	return func() { restartWith(nil) }
}

// restart kills the provider, and starts another at its address.
func (s *soak) restart() {
	if s.provider != nil {
		s.kill()
	}
	s.provider = serve(s.t, append(s.flags, "--address", s.address)...)
}

func (s *soak) kill() {
	_ = s.provider.Process.Kill() // it may be dead already
	s.provider.awaitExit()
}

// round injects the named fault and checks the recovery. It starts and ends with the budget spent, on one node or more
// in each group.
func (s *soak) round(name string) {
	s.fault = name
	began := time.Now()
	defer func() {
		s.t.Logf("%5.1fs  %s", time.Since(began).Seconds(), name)
		if s.t.Failed() {
			s.t.Logf("the provider's log:\n%s", s.provider.output())
		}
	}()
	s.network.disturbed.Store(false)
	faults[name](s)
	s.network.heal()
	s.fill()
	s.awaitConsistent()
	for _, violation := range s.auditor.Settle() {
		s.t.Errorf("after %q: %s", name, violation.Message)
	}
	// The provider has recovered by itself. Restart it so that its informers' backoff does not slow the next round.
	if s.network.disturbed.Load() {
		s.restart()
	}
}

// anyGroup picks one of the dedicated groups.
func (s *soak) anyGroup() string { return []string{hollow, fake}[s.random.IntN(2)] }

// instances lists the ids of the nodes that count towards a group's target.
// It is empty if the provider does not answer.
func (s *soak) instances(group string) (ids []string) {
	response, _ := s.provider.NodeGroupNodes(s.t.Context(), &pb.NodeGroupNodesRequest{Id: group})
	for _, instance := range response.GetInstances() {
		if instance.GetStatus().GetInstanceState() != pb.InstanceStatus_instanceDeleting {
			ids = append(ids, instance.GetId())
		}
	}
	return ids
}

func (s *soak) target() int { return len(s.instances(hollow)) + len(s.instances(fake)) }

// shrink removes one node of a group, and waits until its budget is free.
func (s *soak) shrink(group string) {
	id := s.instances(group)[0]
	check(s.t, s.provider.remove(group, id))
	noHeadroom := `headroom{group="` + group + `"} 0`
	eventuallyLacks(s.t, s.fault+": the metrics", noHeadroom, func() string { return s.provider.get("/metrics") })
}

// grow asks for a node until it is granted.
func (s *soak) grow(group string) {
	eventually(s.t, s.fault+": a grant for "+group, nil, func() error { return s.provider.increase(group, 1) })
}

// churn makes random requests to grow and shrink the groups, and ignores the answers.
func (s *soak) churn() {
	for range 16 {
		group := []string{hollow, fake, pool}[s.random.IntN(3)]
		switch s.random.IntN(4) {
		case 0:
			if ids := s.instances(group); len(ids) > 0 {
				_ = s.provider.remove(group, ids[s.random.IntN(len(ids))])
			}
		case 1:
			request := &pb.NodeGroupDecreaseTargetSizeRequest{Id: group, Delta: -1}
			_, _ = s.provider.NodeGroupDecreaseTargetSize(s.t.Context(), request)
		default:
			_ = s.provider.increase(group, 1+s.random.IntN(2))
		}
		time.Sleep(time.Duration(s.random.IntN(150)) * time.Millisecond)
	}
}

// fill shows that growth resumes, up to the limit and no further.
func (s *soak) fill() {
	s.awaitConsistent()
	for _, group := range []string{hollow, fake, pool} {
		if ids := s.instances(group); len(ids) > 1 {
			eventually(s.t, s.fault+": a deletion", nil, func() error { return s.provider.remove(group, ids[1:]...) })
		}
	}
	for _, group := range []string{hollow, fake} {
		if len(s.instances(group)) == 0 {
			s.grow(group)
		}
	}
	for s.target() < budget {
		s.grow(s.anyGroup())
	}
	for len(s.instances(pool)) < poolDemand {
		s.grow(pool)
	}
	s.wantRefusal(s.anyGroup())
	s.wantRefusal(pool)
}

// wantRefusal asks for a node until the request is refused for quota. A grant ends the test.
func (s *soak) wantRefusal(group string) {
	eventually(s.t, s.fault+": a request past the limit", codes.ResourceExhausted, func() codes.Code {
		code := status.Code(s.provider.increase(group, 1))
		if code == codes.OK {
			s.t.Fatalf("%s: group %s was granted a node past the limit", s.fault, group)
		}
		return code
	})
}

// awaitConsistent waits until the provider's instances, the controllers and the Ready Nodes all agree.
func (s *soak) awaitConsistent() {
	poll(s.t, s.fault, func() string {
		instances := slices.Concat(s.instances(hollow), s.instances(fake), s.instances(pool))
		var controllers, nodes []string
		for _, rc := range s.controllers() {
			controllers = append(controllers, "kubemark://"+rc.Name)
		}
		for _, node := range must(s.client.CoreV1().Nodes().List(s.t.Context(), metav1.ListOptions{})).Items {
			if !pods.NodeIsUp(&node) {
				return node.Name + " is not Ready"
			}
			nodes = append(nodes, node.Spec.ProviderID)
		}
		slices.Sort(instances)
		if !slices.Equal(instances, nodes) || !slices.Equal(s.instances(hollow), controllers) || s.target() > budget {
			return fmt.Sprintf("got instances %v, controllers %v, Nodes %v; want them to agree, within a budget of %d",
				instances, controllers, nodes, budget)
		}
		return ""
	})
}
