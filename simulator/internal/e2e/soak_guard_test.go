package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/fakecloud"
)

// holdTimeout is short, since some rounds wait for it, and far longer than a fault takes to inject.
const holdTimeout = 8 * time.Second

// guardFaults each spend the one node that is free, or try to spend it twice.
var guardFaults = map[string]func(*guardSoak){
	"a crash between the hold and the call": func(s *guardSoak) {
		s.server.InterceptIncrease(func(ctx context.Context) error {
			_ = s.guards[0].Process.Kill() // the next line waits for it
			<-ctx.Done()
			return ctx.Err()
		})
		s.wantCode("the call", codes.Unavailable, s.guards[0].increase(s.anyGroup(), 1))
		s.guards[0].awaitExit()
		s.wantHolds(1)
		s.guards[0] = s.startGuard()
	},
	"a call that times out and succeeds": func(s *guardSoak) {
		group := s.anyGroup()
		s.server.InterceptIncrease(func(context.Context) error { return status.Error(codes.DeadlineExceeded, "slow") })
		s.wantCode("the call", codes.DeadlineExceeded, s.guards[0].increase(group, 1))
		s.tryAll()
		s.cloud.Order(group, 1)
	},
	"a target size that lags": func(s *guardSoak) { s.orderWith(fakecloud.ClusterAPI) },
	"a target size that dips": func(s *guardSoak) { s.orderWith(fakecloud.Kwok) },
	"a group that goes and comes back": func(s *guardSoak) {
		group := s.anyGroup()
		check(s.t, s.guards[0].increase(group, 1))
		s.refresh()
		s.cloud.Hide(group, true)
		s.tryAll()
		s.cloud.Hide(group, false)
	},
	"a group that is new": func(s *guardSoak) {
		s.groups = append(s.groups, fmt.Sprint("pool-", len(s.groups)))
		s.cloud.Add(fakecloud.FourCores(s.groups[len(s.groups)-1]))
		check(s.t, s.guards[1].increase(s.groups[len(s.groups)-1], 1))
		s.tryAll()
	},
	"two leaders": func(s *guardSoak) {
		s.cloud.SetWays(fakecloud.ClusterAPI)
		var callers sync.WaitGroup
		for i := range 6 {
			group := s.anyGroup()
			callers.Go(func() { _ = s.guards[i%2].increase(group, 1) })
		}
		callers.Wait()
	},
	"an upstream that is down": func(s *guardSoak) {
		s.cloud.SetWays(fakecloud.ClusterAPI)
		check(s.t, s.guards[0].increase(s.anyGroup(), 1))
		s.cloud.Fail(status.Error(codes.PermissionDenied, "the credentials have expired"))
		_, err := s.guards[1].Refresh(s.t.Context(), &pb.RefreshRequest{})
		s.wantCode("Refresh", codes.PermissionDenied, err)
		s.tryAll()
		s.wantHolds(1)
		s.cloud.Fail(nil)
	},
}

// TestFaultsOfRealNodes is like TestFaults, for two guards in front of a cloud.
func TestFaultsOfRealNodes(t *testing.T) {
	soakRounds(t, guardFaults, func(t *testing.T, seed uint64) func(string) { return newGuardSoak(t, seed).round })
}

// guardSoak is a cloud whose groups all belong to one tenant, behind two guards that both believe that they lead.
type guardSoak struct {
	*world
	random *rand.Rand
	cloud  *fakecloud.Cloud
	server *fakecloud.Server
	groups []string
	config string
	guards [2]*served
	fault  string
}

func newGuardSoak(t *testing.T, seed uint64) *guardSoak {
	s := &guardSoak{world: bareCluster(t).bare(t), random: rand.New(rand.NewPCG(seed, 2))}
	s.cloud = fakecloud.New(fakecloud.GCE, s)
	s.server = &fakecloud.Server{Cloud: s.cloud}
	s.groups = []string{"pool-0", "pool-1"}
	for _, group := range s.groups {
		s.cloud.Add(fakecloud.FourCores(group))
	}
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	server := grpc.NewServer()
	pb.RegisterCloudProviderServer(server, s.server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	// The limit is a quota or a budget, by turns.
	cores, nodes := 4*budget+3, 99
	if seed%2 == 0 {
		cores, nodes = 400, budget
	}
	s.apply(namespace("@", ""), quota(fmt.Sprint("requests.cpu: ", cores)))
	s.config = s.guardFile("@", fmt.Sprintf(`
upstream: {address: "%s", holdTimeout: %s, groups: [{match: "*", tenant: {namespace: @}}]}
budgets: [{name: nodes, limits: {nodes: %d}}]`, listener.Addr(), holdTimeout, nodes))
	s.guards = [2]*served{s.startGuard(), s.startGuard()}
	s.settle()
	return s
}

func (s *guardSoak) startGuard() *served {
	return serve(s.t, "--config", s.config, "--leader-elect=false")
}

// SetNode and DeleteNode let the cloud's machines join the cluster, and leave it.
func (s *guardSoak) SetNode(node *corev1.Node) {
	must(s.client.CoreV1().Nodes().Create(s.t.Context(), node, metav1.CreateOptions{}))
}

func (s *guardSoak) DeleteNode(name string) {
	check(s.t, s.client.CoreV1().Nodes().Delete(s.t.Context(), name, metav1.DeleteOptions{}))
}

// round frees one node, injects the named fault, and checks the recovery.
func (s *guardSoak) round(name string) {
	s.fault = name
	for removed := false; !removed; {
		removed = s.cloud.Remove(s.anyGroup())
	}
	for _, guard := range s.guards {
		eventuallyContains(s.t, "the metrics", `resource="nodes"} `+fmt.Sprint(budget-1), func() string {
			s.refresh()
			return guard.get("/metrics")
		})
	}
	guardFaults[name](s)
	s.wantWithinLimit()
	s.settle()
}

// settle lets the cloud recover, and shows that growth resumes up to the limit and no further, with no hold left.
func (s *guardSoak) settle() {
	s.cloud.SetWays(fakecloud.GCE)
	eventually(s.t, s.fault+": machines and holds", [2]int{budget, 0}, func() [2]int {
		s.cloud.Boot()
		s.cloud.CatchUp()
		s.tryAll()
		return [2]int{s.cloud.Machines(), s.holds()}
	})
	s.cloud.Boot()
}

// orderWith spends the free node while the cloud reports it in the given ways.
func (s *guardSoak) orderWith(ways fakecloud.Ways) {
	s.cloud.SetWays(ways)
	check(s.t, s.guards[0].increase(s.anyGroup(), 1))
	s.tryAll()
	s.wantHolds(1)
}

// tryAll refreshes each guard, and asks it for a node. It ignores the answers, and checks what the cloud has got.
func (s *guardSoak) tryAll() {
	s.refresh()
	for _, guard := range s.guards {
		for range 2 {
			_ = guard.increase(s.anyGroup(), 1)
		}
	}
	s.wantWithinLimit()
}

func (s *guardSoak) refresh() {
	for _, guard := range s.guards {
		_, _ = guard.Refresh(s.t.Context(), &pb.RefreshRequest{}) // the cloud may be down
	}
}

func (s *guardSoak) anyGroup() string { return s.groups[s.random.IntN(len(s.groups))] }

func (s *guardSoak) holds() int {
	return len(must(ledger.Store{ConfigMaps: s.client.CoreV1().ConfigMaps(s.name)}.Read(s.t.Context())).Holds)
}

func (s *guardSoak) wantHolds(want int) { equal(s.t, s.fault+": holds", want, s.holds()) }

func (s *guardSoak) wantCode(what string, want codes.Code, err error) {
	equal(s.t, fmt.Sprint(s.fault, ": ", what, ": ", err), want, status.Code(err))
}

func (s *guardSoak) wantWithinLimit() {
	if got := s.cloud.Machines(); got > budget {
		s.t.Fatalf("%s: the cloud has %d machines, past the limit of %d", s.fault, got, budget)
	}
}
