//go:build bench

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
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
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testfleet"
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

// provider is a quotamark serve with a pod proxy of its own.
type provider struct {
	*served
	proxy *podProxy
}

func ownProgram() string { return filepath.Join(bin, "quotamark") }

func (f *fleet) serve(b *testing.B, program string, constrained bool) provider {
	proxy := f.newPodProxy(b, constrained)
	s := serveWith(b, program, "--config", f.configPath, "--kubeconfig", proxy.kubeconfig, "--leader-elect=false")
	return provider{s, proxy}
}

func (p provider) stop() {
	check(p.t, p.Process.Signal(syscall.SIGTERM))
	p.finish(0)
}

// timeRefresh replaces 1% of the pods, and returns how long the next Refresh takes.
func (p provider) timeRefresh() time.Duration {
	p.proxy.churn()
	began := time.Now()
	must(p.Refresh(p.t.Context(), &pb.RefreshRequest{}))
	took := time.Since(began)
	// Let it finish its work after the call, such as Events, so that this does not slow the other provider.
	time.Sleep(max(took, 100*time.Millisecond))
	return took
}

// timeInterleaved runs each function so many times, and returns their mean durations. It alternates between them so
// that all meet the same load.
func timeInterleaved(times int, timed ...func() time.Duration) []time.Duration {
	means := make([]time.Duration, len(timed))
	for range times {
		for i, took := range timed {
			means[i] += took() / time.Duration(times)
		}
	}
	return means
}

func BenchmarkProvider(b *testing.B) {
	small := map[string]time.Duration{}
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			run := func(name string, measure func(*testing.B) time.Duration) {
				b.Run(name, func(b *testing.B) {
					took := measure(b)
					b.ReportMetric(float64(took), "ns/op")
					if size == 500 {
						small[name] = took
					} else if small[name] > 0 {
						b.ReportMetric(ratio(took, small[name]), "x-500-nodes")
					}
				})
			}
			f := newFleet(b, size)
			p := f.serve(b, ownProgram(), false)
			run("Refresh", func(b *testing.B) time.Duration { return f.benchRefresh(b, p) })
			run("Constrained", func(b *testing.B) time.Duration { return f.benchConstrained(b, p) })
			run("Loop", func(b *testing.B) time.Duration { return f.benchLoop(b, p) })
			run("ProxiedLoop", f.benchProxiedLoop)
			run("IncreaseSize1000", func(b *testing.B) time.Duration { return f.benchIncrease(b, p.served) })
			p.stop()
			run("LookUpEveryNode", f.benchLookUps)
			run("PlanDump", func(b *testing.B) time.Duration { return benchPlan(b, 2, f.configPath, f.dump()) })
		})
	}
}

// refreshes is how many Refresh calls are timed: enough for the mean to include several garbage collections.
const refreshes = 50

func (f *fleet) benchRefresh(b *testing.B, p provider) time.Duration {
	timed := []func() time.Duration{p.timeRefresh}
	var baseline provider
	if program := os.Getenv("BASELINE_BIN"); program != "" {
		baseline = f.serve(b, program, false)
		defer baseline.stop()
		timed = append(timed, baseline.timeRefresh)
	}
	// The first verdicts bring an Event for each quota, which keeps the API server busy.
	timeInterleaved(10, timed...)
	means := timeInterleaved(refreshes, timed...)
	b.ReportMetric(100*ratio(means[0], scanInterval), "%-of-scan")
	b.ReportMetric(peakMiB(p.Process.Pid), "peak-MiB")
	if baseline.served != nil {
		b.ReportMetric(ratio(means[1], means[0]), "x-faster-than-baseline")
		b.ReportMetric(peakMiB(baseline.Process.Pid), "baseline-peak-MiB")
	}

	rules := map[string]int{}
	for _, group := range must(p.NodeGroups(b.Context(), &pb.NodeGroupsRequest{})).GetNodeGroups() {
		for _, rule := range []string{"limited by cluster quota", "further pods are over quota"} {
			rules[rule] += strings.Count(group.GetDebug(), rule)
		}
	}
	if slices.Contains(slices.Collect(maps.Values(rules)), 0) {
		b.Errorf("want quotas that bind under both rules, got so many groups: %v", rules)
	}
	return means[0]
}

func (f *fleet) benchConstrained(b *testing.B, plain provider) time.Duration {
	constrained := f.serve(b, ownProgram(), true)
	defer constrained.stop()
	timeInterleaved(10, constrained.timeRefresh, plain.timeRefresh)
	means := timeInterleaved(refreshes, constrained.timeRefresh, plain.timeRefresh)
	b.ReportMetric(ratio(means[0], means[1]), "x-plain")
	return means[0]
}

func (f *fleet) benchLoop(b *testing.B, p provider) time.Duration {
	idle := serveNothing(b)
	means := timeInterleaved(5, func() time.Duration {
		p.proxy.churn()
		return f.timeLoop(b, p)
	}, func() time.Duration { return f.timeLoop(b, idle) })
	b.ReportMetric(100*ratio(means[0], scanInterval), "%-of-scan")
	b.ReportMetric(ratio(means[0], means[1]), "x-idle-server")
	return means[0]
}

// benchProxiedLoop times the loop through a guard that stands in front of an unguarded provider, against that provider
// alone. The guard has the fleet's quotas, pods and tenants.
func (f *fleet) benchProxiedLoop(b *testing.B) time.Duration {
	unguarded := testfiles.One(b, "cloud.yaml", string(must(os.ReadFile(f.configPath)))+"unguarded: true\n")
	cloud := serve(b, "--config", unguarded, "--leader-elect=false")
	upstream := builder.Upstream{Address: cloud.address}
	for _, spec := range f.specs {
		if spec.Dedicated() {
			upstream.Groups = append(upstream.Groups, builder.GroupRule{Match: spec.Name, Tenant: &spec.Tenant})
		}
	}
	config := f.guardFile("default", "upstream: "+string(must(json.Marshal(upstream))))
	pods := f.newPodProxy(b, false)
	guard := provider{serve(b, "--config", config, "--kubeconfig", pods.kubeconfig, "--leader-elect=false"), pods}
	defer guard.stop()
	defer provider{served: cloud}.stop()
	timed := []func() time.Duration{
		func() time.Duration {
			pods.churn()
			return f.timeLoop(b, guard)
		},
		func() time.Duration { return f.timeLoop(b, cloud) },
	}
	// In the first loop the guard passes every node's call on.
	first := timeInterleaved(1, timed...)
	means := timeInterleaved(5, timed...)
	b.ReportMetric(ratio(first[0], first[1]), "x-straight-at-first")
	b.ReportMetric(ratio(means[0], means[1]), "x-straight")
	return means[0]
}

// timeLoop makes the calls of one cluster-autoscaler loop, one at a time.
func (f *fleet) timeLoop(b *testing.B, s pb.CloudProviderClient) time.Duration {
	ctx, began := b.Context(), time.Now()
	must(s.Refresh(ctx, &pb.RefreshRequest{}))
	must(s.NodeGroups(ctx, &pb.NodeGroupsRequest{}))
	for _, group := range f.specs {
		for range 3 {
			must(s.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: group.Name}))
		}
		must(s.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: group.Name}))
	}
	for i := range f.Nodes {
		name := testfleet.NodeName(i)
		node := &pb.ExternalGrpcNode{Name: name, ProviderID: nodegroup.ProviderIDPrefix + name}
		must(s.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node}))
		for range 2 {
			// It is unimplemented, and asked for all the same.
			_, _ = s.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: f.specOf(i).Name})
		}
	}
	return time.Since(began)
}

// benchPlan times quotamark plan. If BASELINE_BIN names another release, it times that too, and checks that both give
// the same headrooms.
func benchPlan(b *testing.B, times int, config, files string) time.Duration {
	programs := []string{ownProgram()}
	if baseline := os.Getenv("BASELINE_BIN"); baseline != "" {
		programs = append(programs, baseline)
	}
	var timed []func() time.Duration
	plans := make([]struct{ Groups []struct{ Headroom int } }, len(programs))
	for i, program := range programs {
		timed = append(timed, func() time.Duration {
			began := time.Now()
			plan := startPath(b, program, "plan", "--config", config, "-f", files, "-o", "json")
			plan.finish(0)
			took := time.Since(began)
			check(b, json.Unmarshal([]byte(plan.output()), &plans[i]))
			return took
		})
	}
	means := timeInterleaved(times, timed...)
	b.ReportMetric(float64(must(os.Stat(files)).Size())/(1<<20), "MiB-of-YAML")
	if len(programs) > 1 {
		b.ReportMetric(ratio(means[1], means[0]), "x-faster-than-baseline")
		testcheck.Equal(b, "headrooms", plans[1], plans[0])
	}
	return means[0]
}

// BenchmarkPlanManyGroups times plan with 1,000 groups of 5 node sizes, and 5,000 pods that all differ.
func BenchmarkPlanManyGroups(b *testing.B) {
	config := "apiVersion: quotamark/v1\nkind: Config\nnodeGroups:\n"
	for i := range 1000 {
		node := fmt.Sprintf("{resources: {cpu: %d, memory: 256Gi}}", 8<<(i%5))
		config += fmt.Sprintf("- {name: g%d, maxSize: 5000, node: %s}\n", i, node)
	}
	documents := []string{"{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 4900}}}"}
	for i := range 5000 {
		requests := fmt.Sprintf("{cpu: %dm, memory: %dMi}", 100+i, 100+i*7%4000)
		documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p%d}, "+
			"spec: {containers: [{name: c, resources: {requests: %s}}]}}", i, requests))
	}
	dir := testfiles.Write(b, map[string]string{"config.yaml": config, "pods.yaml": strings.Join(documents, "\n---\n")})
	took := benchPlan(b, 3, filepath.Join(dir, "config.yaml"), filepath.Join(dir, "pods.yaml"))
	b.ReportMetric(float64(took), "ns/op")
}

func peakMiB(pid int) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	kibibytes := regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]
	return must(strconv.ParseFloat(string(kibibytes), 64)) / 1024
}

// benchIncrease times a scale-up of a shared group, for which the demand rule is computed too. Meanwhile it keeps
// asking for another group's size.
func (f *fleet) benchIncrease(b *testing.B, s *served) time.Duration {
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
	for range 3 {
		asked := time.Now()
		check(b, s.increase("g1", 1000))
		took = max(took, time.Since(asked))
		time.Sleep(time.Second / 2)
		undo := &pb.NodeGroupDecreaseTargetSizeRequest{Id: "g1", Delta: -1000}
		must(s.NodeGroupDecreaseTargetSize(b.Context(), undo))
		eventually(b, "instances", 25, func() int {
			return len(must(s.NodeGroupNodes(b.Context(), &pb.NodeGroupNodesRequest{Id: "g1"})).GetInstances())
		})
	}
	cancel()
	b.ReportMetric(100*ratio(took, callTimeout), "%-of-timeout")
	b.ReportMetric(float64((<-slowest).Milliseconds()), "ms-slowest-other-call")
	return took
}

// benchLookUps finds every node's group, beside the controller in pkg/kubemark on the same objects.
func (f *fleet) benchLookUps(b *testing.B) time.Duration {
	kubeconfig := f.newPodProxy(b, false).kubeconfig
	config := must(builder.Load(f.configPath, nil))
	config.Cluster.UseKubeconfig(kubeconfig)
	provider := must(builder.Start(b.Context(), config, builder.Options{Passive: true}))
	defer func() { check(b, provider.Cleanup()) }()

	client := kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", kubeconfig)))
	factory := informers.NewSharedInformerFactory(client, 0)
	controller := must(stock.NewKubemarkController(client, factory, client, factory.Core().V1().Nodes()))
	factory.Start(b.Context().Done())
	factory.WaitForCacheSync(b.Context().Done())

	nodes := make([]*corev1.Node, f.Nodes)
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
	return each(b)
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
		burst := example(b, "scale/1-burst.yaml")
		r := simulate(b, burst, "--autoscaler", path, "--var", fmt.Sprint("SIZE=", size)).report(0)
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
	onlyRunning := func(o *metav1.ListOptions) { o.FieldSelector = "status.phase=Running" }
	running := coreinformers.NewFilteredPodInformer(w.client, w.name, 0, cache.Indexers{}, onlyRunning)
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
