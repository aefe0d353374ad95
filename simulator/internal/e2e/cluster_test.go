package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/live/process/controlplane"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// cluster is a real control plane.
type cluster struct {
	*controlplane.ControlPlane
	sandbox *process.Sandbox
	client  kubernetes.Interface
	dynamic dynamic.Interface
}

// startCluster starts only etcd and the API server.
func startCluster(t testing.TB, more ...platforms.Kind) *cluster {
	t.Helper()
	logs := must(os.MkdirTemp(scratch, "logs-"))
	sandbox := must(process.NewSandbox(filepath.Join(bin, "quotamark-sim"), logs))
	plane, err := controlplane.Start(context.Background(), sandbox)
	if kinds := append(crds.ClusterQuotas(), more...); err == nil {
		_, err = crds.Install(context.Background(), plane.Config, nil, kinds...)
	}
	if err != nil {
		t.Fatal(errors.Join(err, sandbox.Close()))
	}
	return &cluster{plane, sandbox, kubernetes.NewForConfigOrDie(plane.Config), dynamic.NewForConfigOrDie(plane.Config)}
}

// bareCluster starts a cluster that has no controllers, and stops it when the test ends.
func bareCluster(t testing.TB, more ...platforms.Kind) *cluster {
	t.Helper()
	c := startCluster(t, more...)
	t.Cleanup(func() { check(t, c.sandbox.Close()) })
	return c
}

// ownCluster starts a cluster with controllers for one test alone, which may then change the whole cluster.
func ownCluster(t testing.TB, more ...platforms.Kind) *cluster {
	t.Helper()
	c := bareCluster(t, more...)
	check(t, c.StartControllers())
	return c
}

var shared *cluster

func closeShared() error {
	if shared == nil {
		return nil
	}
	return shared.sandbox.Close()
}

// world is one test's part of a cluster. In its YAML, @ stands for the world's
// name, which is also the namespace of its tenant. The ledger and the hollow
// nodes are in the namespace @-system.
type world struct {
	*cluster
	t    testing.TB
	name string
}

var worlds atomic.Int32

func newWorld(t testing.TB) *world {
	t.Helper()
	if shared == nil {
		shared = startCluster(t, kueue.Kinds...)
		check(t, errors.Join(shared.StartControllers(), shared.StartKwok()))
	}
	return shared.world(t)
}

func (c *cluster) bare(t testing.TB) *world { return &world{c, t, fmt.Sprint("w", worlds.Add(1))} }

func (c *cluster) world(t testing.TB) *world {
	t.Helper()
	w := c.bare(t)
	w.apply(namespace("@", ""), namespace("@-system", ""))
	eventually(t, "reading the default service account", nil, func() error {
		_, err := c.client.CoreV1().ServiceAccounts(w.system()).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return w
}

func (w *world) system() string { return w.name + "-system" }

func (w *world) expand(text string) string { return strings.ReplaceAll(text, "@", w.name) }

func namespace(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}", name, labels)
}

func quota(hard string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: @},
  spec: {hard: {%s}}}`, hard)
}

// workspaceQuota returns the YAML of a KubeSphere quota that covers the namespaces labelled workspace=NAME.
func workspaceQuota(name, hard string) string {
	return fmt.Sprintf(`{apiVersion: quota.kubesphere.io/v1alpha2, kind: ResourceQuota, metadata: {name: %s},
  spec: {selector: {workspace: %[1]s}, quota: {hard: {%s}}}}`, name, hard)
}

func (w *world) objects(documents []string) (*applier.Applier, []*manifest.Object) {
	w.t.Helper()
	var objects []*manifest.Object
	reader := manifest.Reader{Namespace: w.name, Stdin: strings.NewReader(w.expand(strings.Join(documents, "\n---\n")))}
	check(w.t, reader.Read("-", func(o *manifest.Object) error {
		objects = append(objects, o)
		return nil
	}))
	return applier.New(applier.Config{
		Client: w.client, Dynamic: w.dynamic, Settle: func(context.Context) error { return nil },
		Skipped: func(what string) { w.t.Errorf("skipped %s", what) }, Created: func(string) {},
	}), objects
}

func (w *world) apply(documents ...string) {
	w.t.Helper()
	a, objects := w.objects(documents)
	check(w.t, a.Apply(w.t.Context(), objects))
}

func (w *world) delete(documents ...string) {
	w.t.Helper()
	a, objects := w.objects(documents)
	check(w.t, a.Delete(w.t.Context(), objects))
}

// configFile writes a configuration with the given groups, each in flow-style YAML.
func (w *world) configFile(groups ...string) string {
	return testfiles.One(w.t, "config.yaml", w.expand(fmt.Sprintf(`
apiVersion: quotamark/v1
kind: Config
cluster: {kubeconfig: %s, namespace: @-system}
host: {namespace: @-system}
kubemark:
  podTemplate:
    spec:
      schedulingGates: [{name: quotamark/hollow-node}]
      containers: [{name: kubelet, image: kubemark, command: [/kubemark, --morph=kubelet]}]
nodeGroups: [%s]
`, w.Kubeconfig, strings.Join(groups, ", "))))
}

func (w *world) config(groups ...string) *builder.Config {
	return must(builder.Load(w.configFile(groups...), nil))
}

func (w *world) provider(config *builder.Config, options builder.Options) *cloudprovider.Provider {
	w.t.Helper()
	provider, err := builder.Start(w.t.Context(), config, options)
	check(w.t, err)
	w.t.Cleanup(func() { check(w.t, provider.Cleanup()) })
	return provider
}

// host runs the world's hollow kubelets. Without it, nodes stay unregistered.
func (w *world) host() *hollowhost.Host {
	host := &hollowhost.Host{
		Sandbox:    w.sandbox,
		Client:     w.client,
		Namespace:  w.system(),
		Kubeconfig: w.Kubeconfig,
		Capacity:   hollowhost.Measure(),
	}
	check(w.t, host.Start(w.t.Context()))
	w.t.Cleanup(func() {
		// Dead nodes would take the next test's pods.
		for _, node := range must(w.client.CoreV1().Nodes().List(context.Background(), metav1.ListOptions{})).Items {
			if strings.HasPrefix(node.Name, w.name) {
				_ = w.client.CoreV1().Nodes().Delete(context.Background(), node.Name, metav1.DeleteOptions{})
			}
		}
	})
	return host
}

func (w *world) controllers() []corev1.ReplicationController {
	return must(w.client.CoreV1().ReplicationControllers(w.system()).List(w.t.Context(), metav1.ListOptions{})).Items
}

func (w *world) controllerCount() int { return len(w.controllers()) }

func (w *world) nodes(group string) (nodes []*corev1.Node) {
	inGroup := metav1.ListOptions{LabelSelector: nodegroup.GroupLabel + "=" + w.expand(group)}
	list := must(w.client.CoreV1().Nodes().List(w.t.Context(), inGroup))
	for i := range list.Items {
		nodes = append(nodes, &list.Items[i])
	}
	return nodes
}

// awaitNodes waits until a group has that many Nodes, all Ready.
func (w *world) awaitNodes(group string, count int) (nodes []*corev1.Node) {
	w.t.Helper()
	eventually(w.t, "Nodes and Ready Nodes of "+group, [2]int{count, count}, func() (counts [2]int) {
		nodes = w.nodes(group)
		for _, node := range nodes {
			counts[0]++
			if pods.NodeIsUp(node) {
				counts[1]++
			}
		}
		return counts
	})
	return nodes
}

// placeholder is how cluster-autoscaler names an instance that has no Node.
func placeholder(instance nodegroup.Instance) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: instance.ProviderID()},
		Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID()},
	}
}
