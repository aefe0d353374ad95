package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
)

// faults are the injected faults. Each starts with the budget spent, and soak.round checks the state that it leaves.
var faults = map[string]func(*soak){
	"provider killed between grant and creation": func(s *soak) {
		s.openGrant(s.anyGroup())
		s.kill()
		s.network.heal()
		s.restart()
		equal(s.t, "the target after the restart", budget, s.target())
	},
	"provider killed with a shared grant open": func(s *soak) {
		s.openGrant(pool)
		s.kill()
		s.network.heal()
		s.restart()
		equal(s.t, "the shared group's target after the restart", poolDemand, len(s.instances(pool)))
		s.wantRefusal(pool)
	},
	"node made larger with a grant open": func(s *soak) {
		group := []string{hollow, fake, pool}[s.random.IntN(3)]
		granted := s.openGrant(group)
		undo := s.reconfigure(group, "cpu: 4", "cpu: 16")
		s.awaitLedgerWithout(`"grants"`)
		if ids := s.instances(group); slices.Contains(ids, granted) {
			s.t.Errorf("got the instances %v, want the outdated grant's %s gone", ids, granted)
		}
		if group != pool {
			s.wantRefusal(group)
		}
		undo()
	},
	"group renamed": func(s *soak) {
		group := s.anyGroup()
		undo := s.reconfigure(group, "name: "+group, "name: renamed")
		s.wantRefusal("renamed")
		undo()
	},
	"group given to another tenant": func(s *soak) {
		undo := s.reconfigure(fake, "namespace: @-b", "namespace: @-system")
		s.wantRefusal(hollow)
		undo()
	},
	"watches lag on a shared group": func(s *soak) {
		s.shrink(pool)
		s.network.lagging.Store(true)
		s.grow(pool)
		s.awaitLedgerWithout(`"grants"`)
		s.wantRefusal(pool)
		s.churn()
	},
	"provider killed during a deletion": func(s *soak) {
		s.block(http.MethodDelete, "/nodes/")
		before := s.controllerCount()
		check(s.t, s.provider.remove(hollow, s.instances(hollow)[0]))
		eventually(s.t, "controllers", before-1, s.controllerCount)
		s.wantRefusal(fake) // its Node is still charged
		s.kill()
		s.network.heal()
		s.restart()
		equal(s.t, "the target after the restart", budget-1, s.target())
	},
	"API server restarted": func(s *soak) {
		s.network.disturbed.Store(true)
		s.churn()
		check(s.t, s.RestartAPIServer(s.t.Context()))
		s.churn()
	},
	"watches lag": func(s *soak) {
		group := s.anyGroup()
		s.shrink(group)
		s.network.lagging.Store(true)
		s.grow(group)
		s.awaitLedgerWithout(`"grants"`)
		equal(s.t, "the target while no event arrives", budget, s.target())
		s.wantRefusal(s.anyGroup())
		s.churn()
	},
	"watches cut": func(s *soak) {
		s.network.cutWatches()
		s.churn()
	},
	"429 answers":              answering(http.StatusTooManyRequests),
	"403 answers":              answering(http.StatusForbidden),
	"500 answers":              answering(http.StatusInternalServerError),
	"host refuses controllers": hostRefusing("replicationcontrollers"),
	"host refuses pods":        hostRefusing("pods"),
	"hollow kubelet killed": func(s *soak) {
		equal(s.t, "kubelets killed", 1, s.hostNode.Crash(s.nameIn(hollow)))
		s.churn()
	},
	"Node deleted from outside": func(s *soak) {
		check(s.t, s.client.CoreV1().Nodes().Delete(s.t.Context(), s.nameIn(s.anyGroup()), metav1.DeleteOptions{}))
	},
	"controller deleted from outside": func(s *soak) {
		policies := []metav1.DeletionPropagation{
			metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground,
		}
		options := metav1.DeleteOptions{PropagationPolicy: &policies[s.random.IntN(3)]}
		controllers := s.client.CoreV1().ReplicationControllers(s.system())
		check(s.t, controllers.Delete(s.t.Context(), s.nameIn(hollow), options))
	},
	"leader frozen past its lease": func(s *soak) {
		group, frozen := s.anyGroup(), s.provider
		granted := s.openGrant(group)
		check(s.t, frozen.Process.Signal(syscall.SIGSTOP))
		// Its successor takes the grant back, and spends the budget on another node.
		s.provider = serve(s.t, s.flags...)
		s.address = s.provider.address
		check(s.t, s.provider.remove(group, granted))
		s.network.heal()
		s.grow(group)

		check(s.t, frozen.Process.Signal(syscall.SIGCONT))
		testfiles.WantError(s.t, frozen.increase(group, 1), "not the leader")
		s.awaitConsistent()
		check(s.t, frozen.Process.Signal(syscall.SIGTERM))
		frozen.finish(0)
	},
	"quota CRD removed and installed": func(s *soak) {
		kind := crds.ClusterQuotas()[1]
		definitions := s.dynamic.Resource(crds.Definitions)
		check(s.t, definitions.Delete(s.t.Context(), kind.DefinitionName(), metav1.DeleteOptions{}))
		s.shrink(fake)
		s.grow(fake)
		s.shrink(fake)
		eventually(s.t, "CRDs installed", 1, func() int {
			return len(must(crds.Install(s.t.Context(), s.Config, nil, kind)))
		})
		tight := `{apiVersion: quota.openshift.io/v1, kind: ClusterResourceQuota, metadata: {name: tight},
  spec: {selector: {labels: {matchLabels: {workspace: @}}}, quota: {hard: {cpu: 0}}}}`
		s.apply(tight)
		s.wantRefusal(fake)
		s.delete(tight)
	},
	"cohort changed": func(s *soak) {
		const queued = "queued"
		s.apply(kueueObject("ResourceFlavor", "@", ""), clusterQueue("@-own", "4"), clusterQueue("@-lender", "8"))
		undo := s.reconfigure(pool, "{name: pool,", "{name: queued, maxSize: 9, backend: kwok, "+
			"tenant: {clusterQueue: @-own}, node: {resources: {cpu: 4}}}, {name: pool,")
		s.grow(queued)
		s.grow(queued)
		s.network.lagging.Store(true)
		s.apply(strings.Replace(clusterQueue("@-lender", "8"), "cohortName: @", "cohortName: @-other", 1))
		s.wantRefusal(queued)
		s.apply(clusterQueue("@-lender", "8"))
		s.grow(queued)
		s.wantRefusal(queued)
		s.network.heal()
		check(s.t, s.provider.remove(queued, s.instances(queued)...))
		s.awaitLedgerWithout(`"grants"`)
		s.awaitNodes(queued, 0)
		undo()
	},
	"claim deleted": func(s *soak) {
		const devices = "devices"
		claim := `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: held, namespace: @-d},
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com, count: 4}}]}}}`
		holder := `{apiVersion: v1, kind: Pod, metadata: {name: holder, namespace: @-d},
  spec: {nodeName: elsewhere, terminationGracePeriodSeconds: 0, containers: [{name: main, image: none}],
    resourceClaims: [{name: gpu, resourceClaimName: held}]}}`
		s.apply("{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.example.com}, spec: {}}",
			quotaIn("@-d", "gpu.example.com.deviceclass.resource.k8s.io/devices: 8"), claim, holder)
		undo := s.reconfigure(pool, "{name: pool,", "{name: devices, maxSize: 9, backend: kwok, "+
			"tenant: {namespace: @-d}, node: {gpu: {type: any, count: 4, driver: gpu.example.com}}}, {name: pool,")
		s.grow(devices)
		s.wantRefusal(devices)
		s.delete(claim)
		s.grow(devices)
		s.wantRefusal(devices)
		s.delete(holder)
		check(s.t, s.provider.remove(devices, s.instances(devices)...))
		s.awaitLedgerWithout(`"grants"`)
		s.awaitNodes(devices, 0)
		undo()
	},
	"namespace moved to another workspace": func(s *soak) {
		s.shrink(fake)
		s.apply(workspaceQuota("@-poor", "requests.cpu: 0"), namespace("@-b", "workspace: @-poor"))
		s.wantRefusal(fake)
		s.apply(namespace("@-b", "workspace: @"))
	},
}

// answering returns a fault that fails some of the API requests with the given status.
func answering(code int) func(*soak) {
	return func(s *soak) {
		var requests atomic.Int32
		every := int32(3 + s.random.IntN(12))
		s.network.answer(func(*http.Request) int {
			if requests.Add(1)%every == 0 {
				return code
			}
			return 0
		})
		s.churn()
		s.network.cutWatches()
		s.churn()
	}
}

func hostRefusing(resource string) func(*soak) {
	return func(s *soak) {
		s.shrink(hollow)
		limit := s.limitHost(resource)
		s.grow(hollow)
		eventuallyContains(s.t, "the instances", "exceeded quota", func() string {
			return fmt.Sprint(must(s.provider.NodeGroupNodes(s.t.Context(), &pb.NodeGroupNodesRequest{Id: hollow})))
		})
		s.wantRefusal(fake)
		s.delete(limit)
	}
}

func (s *soak) nameIn(group string) string {
	return strings.TrimPrefix(s.instances(group)[0], nodegroup.ProviderIDPrefix)
}

// block fails the requests that have a method, and one of the parts in their path.
func (s *soak) block(method string, parts ...string) {
	s.network.answer(func(r *http.Request) int {
		inPath := func(part string) bool { return strings.Contains(r.URL.Path, part) }
		if r.Method == method && slices.ContainsFunc(parts, inPath) {
			return http.StatusServiceUnavailable
		}
		return 0
	})
}

// openGrant leaves a node granted that cannot be created yet, and returns its id.
func (s *soak) openGrant(group string) string {
	s.shrink(group)
	before := s.instances(group)
	s.block(http.MethodPost, "/nodes", "/replicationcontrollers")
	s.grow(group)
	return slices.DeleteFunc(s.instances(group), func(id string) bool { return slices.Contains(before, id) })[0]
}
