//go:build bench

package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	stock "k8s.io/kubernetes/pkg/kubemark"

	"github.com/quotamark/quotamark/builder"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kwok"
)

// cluster-autoscaler's defaults, which the provider's times are set against.
const (
	scanInterval = 10 * time.Second
	callTimeout  = 5 * time.Second
)

func each(b *testing.B) time.Duration { return b.Elapsed() / time.Duration(b.N) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func BenchmarkProvider(b *testing.B) {
	small := map[string]time.Duration{}
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			f := newFleet(b, size)
			run := func(name string, measure func(*testing.B)) {
				b.Run(name, func(b *testing.B) {
					if measure(b); size == 500 {
						small[name] = each(b)
					} else if small[name] > 0 {
						b.ReportMetric(ratio(each(b), small[name]), "x-500-nodes")
					}
				})
			}
			s := serve(b, "--config", f.configPath, "--kubeconfig", f.kubeconfig, "--leader-elect=false")
			run("Refresh", func(b *testing.B) {
				for b.Loop() {
					must(s.Refresh(b.Context(), &pb.RefreshRequest{}))
				}
				b.ReportMetric(100*ratio(each(b), scanInterval), "%-of-scan")
			})
			b.Run("RefreshBesideBaseline", func(b *testing.B) { f.benchBaseline(b, s) })
			b.Run("RefreshConstrained", func(b *testing.B) { f.benchConstrained(b, s) })
			run("Loop", func(b *testing.B) { f.benchLoop(b, s) })
			b.Run("IncreaseSize1000", func(b *testing.B) { f.benchIncrease(b, s) })
			s.stop()
			run("LookUpEveryNode", f.benchLookUps)
			dump := f.dump()
			run("PlanFiles", func(b *testing.B) {
				for b.Loop() {
					plan := start(b, "quotamark", "plan", "--config", f.configPath, "-f", dump)
					plan.finish(0, "demand: pending pods need no more")
				}
				b.ReportMetric(float64(must(os.Stat(dump)).Size()>>20), "MiB-of-YAML")
			})
		})
	}
}

// benchLoop makes the calls of one cluster-autoscaler loop, one at a time.
func (f *fleet) benchLoop(b *testing.B, s *served) {
	ctx := b.Context()
	for b.Loop() {
		must(s.Refresh(ctx, &pb.RefreshRequest{}))
		for _, group := range must(s.NodeGroups(ctx, &pb.NodeGroupsRequest{})).GetNodeGroups() {
			if group.GetMaxSize() <= 25 {
				b.Fatalf("no headroom, so the rules did little: %s", group.GetDebug())
			}
			for range 3 {
				must(s.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: group.GetId()}))
			}
			must(s.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: group.GetId()}))
		}
		for i := range f.size {
			node := &pb.ExternalGrpcNode{Name: f.nodeName(i), ProviderID: nodegroup.ProviderIDPrefix + f.nodeName(i)}
			id := must(s.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node})).GetNodeGroup().GetId()
			for range 2 {
				_, _ = s.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: id}) // Unimplemented, and asked all the same
			}
		}
	}
	b.ReportMetric(100*ratio(each(b), scanInterval), "%-of-scan")
	b.ReportMetric(peakMiB(s.Process.Pid), "peak-MiB")
}

func peakMiB(pid int) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}

// benchIncrease uses a shared group, where the demand rule is worked out too. All the while it asks for another group's size.
func (f *fleet) benchIncrease(b *testing.B, s *served) {
	ctx, cancel := context.WithCancel(b.Context())
	slowest := make(chan time.Duration)
	go func() {
		var worst time.Duration
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			asked := time.Now()
			must(s.NodeGroupTargetSize(b.Context(), &pb.NodeGroupTargetSizeRequest{Id: "g0"}))
			worst = max(worst, time.Since(asked))
		}
		slowest <- worst
	}()
	// The clean-up takes far longer than the call, so the call is timed by hand, and the slowest counts.
	var took time.Duration
	for range 3 * b.N {
		asked := time.Now()
		check(b, s.increase("g1", 1000))
		took = max(took, time.Since(asked))
		time.Sleep(time.Second / 2)
		must(s.NodeGroupDecreaseTargetSize(b.Context(), &pb.NodeGroupDecreaseTargetSizeRequest{Id: "g1", Delta: -1000}))
		eventually(b, "instances", 25, func() int {
			return len(must(s.NodeGroupNodes(b.Context(), &pb.NodeGroupNodesRequest{Id: "g1"})).GetInstances())
		})
	}
	cancel()
	b.ReportMetric(float64(took), "ns/op")
	b.ReportMetric(100*ratio(took, callTimeout), "%-of-timeout")
	b.ReportMetric(float64((<-slowest).Milliseconds()), "ms-slowest-other-call")
	b.ReportMetric(peakMiB(s.Process.Pid), "peak-MiB")
}

// benchLookUps finds every node's group, beside the controller in pkg/kubemark on the same objects.
func (f *fleet) benchLookUps(b *testing.B) {
	config := must(builder.Load(f.configPath, nil))
	config.Cluster.UseKubeconfig(f.kubeconfig)
	provider := must(builder.Start(b.Context(), config, builder.Options{Passive: true}))
	defer func() { check(b, provider.Cleanup()) }()

	client := kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", f.kubeconfig)))
	factory := informers.NewSharedInformerFactory(client, 0)
	controller := must(stock.NewKubemarkController(client, factory, client, factory.Core().V1().Nodes()))
	factory.Start(b.Context().Done())
	factory.WaitForCacheSync(b.Context().Done())

	nodes := make([]*corev1.Node, f.size)
	for i := range nodes {
		nodes[i] = f.node(i)
	}
	began := time.Now()
	for _, node := range nodes {
		must(controller.GetNodeGroupForNode(node.Name))
	}
	peer := time.Since(began)
	for b.Loop() {
		for _, node := range nodes {
			if provider.NodeGroupForNode(node) == nil {
				b.Fatal("no group for", node.Name)
			}
		}
	}
	b.ReportMetric(ratio(peer, each(b)), "x-faster-than-stock")
}

// BenchmarkColdStart sets the real autoscaler's way to 1,000 nodes and 2,000 pods
// against making the same Nodes and pods directly, on the same kind of control plane.
func BenchmarkColdStart(b *testing.B) {
	path := os.Getenv("AUTOSCALER_BIN")
	if path == "" {
		b.Skip("set AUTOSCALER_BIN to a cluster-autoscaler to run this benchmark")
	}
	const size = 1000
	var direct, scaled time.Duration
	for b.Loop() {
		direct += createDirectly(b, size)
		r := simulate(b, example(b, "scale/1-burst.yaml"), "--autoscaler", path, "--var", fmt.Sprint("SIZE=", size)).report(0)
		equal(b, "backoffs", 0, r.Totals().Backoffs)
		scaled += time.Duration((r.Steps[1].At + r.Steps[1].Seconds) * float64(time.Second))
	}
	b.ReportMetric(direct.Seconds()/float64(b.N), "s-direct")
	b.ReportMetric(scaled.Seconds()/float64(b.N), "s-autoscaled")
	b.ReportMetric(ratio(scaled, direct), "x-direct")
}

func createDirectly(b *testing.B, size int) time.Duration {
	run := simulate(b, scenario(b, "{name: idle, maxSize: 0, backend: kwok}", "steps: [{wait: 0s}]", nil), "--keep")
	run.awaitOutput("stays up")
	defer func() {
		check(b, run.Process.Signal(os.Interrupt))
		run.awaitExit() // the run has no workload of its own, and fails for that
	}()
	w := run.world()
	w.apply(namespace("@", ""))
	running := coreinformers.NewFilteredPodInformer(w.client, w.name, 0, cache.Indexers{}, func(o *metav1.ListOptions) { o.FieldSelector = "status.phase=Running" })
	go running.RunWithContext(b.Context())
	group := w.config("{name: direct, maxSize: 0, node: {resources: {cpu: 10, memory: 40Gi}}}").Specs()[0]

	began := time.Now()
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range size {
		writers.Go(func() error {
			node := group.Template(fmt.Sprint("direct-", i))
			node.Annotations, node.Status.Conditions = map[string]string{kwok.Annotation: kwok.AnnotationValue}, nil
			_, err := w.client.CoreV1().Nodes().Create(b.Context(), node, metav1.CreateOptions{})
			return err
		})
	}
	check(b, writers.Wait())
	w.apply(deployment("burst", 2*size, "cpu: 5"))
	eventually(b, "running pods", 2*size, func() int { return len(running.GetStore().ListKeys()) })
	return time.Since(began)
}
