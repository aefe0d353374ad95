package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// bare stands for a mode, in a run with no guard at all.
const bare = "bare"

// realAutoscaler is a cluster-autoscaler that has not started yet.
type realAutoscaler struct {
	*world
	flags []string
	// metrics serves the guard's metrics.
	metrics *served
}

// compileIn selects a provider of the autoscaler's own, with the guard around it unless the mode is bare.
func (a *realAutoscaler) compileIn(provider, mode string) {
	if mode == bare {
		a.flags = append(a.flags, "--cloud-provider="+provider)
		return
	}
	config := a.guardFile("@", "mode: "+mode+"\nupstream: {provider: "+provider+"}")
	a.flags = append(a.flags, "--cloud-provider=quotamark", "--cloud-config="+config)
}

// useKwok has a template of 4.1 cores, since the provider assumes a kube-proxy of 0.1 on it.
func (a *realAutoscaler) useKwok(mode string) {
	a.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kwok-provider-config, namespace: kube-system},
  data: {config: "{apiVersion: v1alpha1, readNodesFrom: configmap, nodegroups: {fromNodeLabelKey: pool},
    nodes: {skipTaint: true, gpuConfig: {gpuLabelKey: accelerator, availableGPUTypes: {t4: {}}}},
    configmap: {name: kwok-provider-templates}}"}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: kwok-provider-templates, namespace: kube-system},
  data: {templates: "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Node,
    metadata: {name: pool, labels: {pool: pool}, annotations: {cluster-autoscaler.kwok.nodegroup/max-count: '100'}},
    status: {capacity: {cpu: 4.1, memory: 16Gi, pods: 110}, allocatable: {cpu: 4.1, memory: 16Gi, pods: 110}}}]"}}`)
	a.compileIn("kwok", mode)
}

func (a *realAutoscaler) useClusterAPI(mode string) {
	a.startClusterAPI()
	a.compileIn("clusterapi", mode)
}

func (a *realAutoscaler) useProxy(mode string) {
	a.metrics = a.serveCloud()
	if mode != bare {
		config := a.guardFile("@", fmt.Sprintf("mode: %s\nupstream: {address: %q}", mode, a.metrics.address))
		a.metrics = serve(a.t, "--config", config)
	}
	settings := testfiles.One(a.t, "grpc.yaml", fmt.Sprintf("address: %q", a.metrics.address))
	a.flags = append(a.flags, "--cloud-provider=externalgrpc", "--cloud-config="+settings)
}

// start runs the autoscaler on loopback.
func (a *realAutoscaler) start(path string) *command {
	address := fmt.Sprint("127.0.0.1:", must(process.FreePort()))
	args := append([]string{
		"KWOK_PROVIDER_MODE=local", "KUBECONFIG=" + a.Kubeconfig, "POD_NAMESPACE=kube-system", path,
		"--kubeconfig=" + a.Kubeconfig, "--address=" + address, "--leader-elect=false", "--scan-interval=1s",
		"--kube-client-qps=200", "--kube-client-burst=400", "--v=1",
	}, a.flags...)
	running := startPath(a.t, "env", args...)
	if a.metrics == nil {
		a.metrics = &served{command: running, metricsAddress: address}
	}
	return running
}

// With proactive scale-up, the autoscaler adds nodes for the 90 replicas that the quota refuses.
func TestTheGuardHoldsBackARealProvider(t *testing.T) {
	path := os.Getenv("AUTOSCALER_BIN")
	if path == "" {
		t.Skip("set AUTOSCALER_BIN to a cluster-autoscaler to run this test")
	}
	t.Parallel()
	for provider, use := range map[string]func(*realAutoscaler, string){
		"kwok": (*realAutoscaler).useKwok, "clusterapi": (*realAutoscaler).useClusterAPI,
		"externalgrpc": (*realAutoscaler).useProxy,
	} {
		for mode, nodes := range map[string]int{bare: 50, builder.Enforce: 5, builder.Observe: 50} {
			t.Run(provider+"/"+mode, func(t *testing.T) {
				t.Parallel()
				isCompiledIn := provider == "externalgrpc" || links(path, "quotamark/builder/internal/compiledin")
				if !isCompiledIn || !links(path, "/cloudprovider/"+provider) {
					t.Skip("AUTOSCALER_BIN was built without that provider, or without the blank import")
				}
				a := &realAutoscaler{world: ownCluster(t).world(t), flags: []string{"--enable-proactive-scaleup"}}
				check(t, a.StartKwok())
				use(a, mode)
				a.wantNodes(path, nodes)
				if mode == builder.Observe {
					withheld := regexp.MustCompile(`withheld_nodes_total{group="[^"]+",reason="demand"} \d+`)
					equal(t, "withheld", "45", strings.Fields(withheld.FindString(a.metrics.get("/metrics")))[1])
				}
			})
		}
	}
}

// wantNodes runs 100 replicas of 2 cores on a quota of 20, and checks how many nodes they get.
func (a *realAutoscaler) wantNodes(path string, want int) {
	t, core := a.t, a.client.CoreV1()
	a.apply(quota("requests.cpu: 20"), deployment("work", 100, "cpu: 2"))
	count := func(selector string) (count int) {
		list := must(core.Pods(a.name).List(t.Context(), metav1.ListOptions{FieldSelector: selector}))
		for _, pod := range list.Items {
			count += min(len(pod.Status.Conditions), 1)
		}
		return count
	}
	eventually(t, "unschedulable pods", 10, func() int { return count("status.phase=Pending") })
	autoscaler := a.start(path)
	defer func() {
		if t.Failed() {
			t.Log(autoscaler.output())
		}
	}()
	awaitQuiet(t, "the cluster", func() (state, problem string) {
		nodes := len(must(core.Nodes().List(t.Context(), metav1.ListOptions{})).Items)
		if nodes > want {
			t.Fatalf("got %d nodes, want %d", nodes, want)
		}
		if running := count("status.phase=Running"); running != 10 || nodes != want {
			problem = fmt.Sprintf("got %d nodes and %d running pods, want %d and 10", nodes, running, want)
		}
		return "", problem
	})
	testcheck.Lacks(t, "the log", autoscaler.output(), "Disabling scale-up", "Refused a scale-up")
}
