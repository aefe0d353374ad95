//go:build bench

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/hollowhost"
)

// fleet is a busy cluster: 30 pods a node with one in 15 pending, a namespace quota
// for every 5 nodes, a cluster quota over every 10 namespaces, and a group for every
// 25 nodes, half of them dedicated. It has 20 pod shapes, 5 node shapes and 3 zones.
type fleet struct {
	*world
	size       int
	configPath string
	specs      []*nodegroup.Spec
	// kubeconfig reaches the real API server for all but pods. No API server on two
	// cores holds 150,000 of those, so the proxy makes them up.
	kubeconfig string
}

const pendingEvery = 15

func newFleet(b *testing.B, size int) *fleet {
	f := &fleet{world: bareCluster(b).bare(b), size: size}
	f.apply(namespace("@-system", ""))
	var groups []string
	for i := range size / 25 {
		tenant := ""
		if i%2 == 0 {
			tenant = fmt.Sprintf("isolate: false, tenant: {clusterQuota: ws-%d},", i/2)
		}
		if i == 1 {
			tenant = "minSize: 1025," // so that 1,000 more nodes are allowed at any size
		}
		groups = append(groups, fmt.Sprintf(
			"{name: g%d, maxSize: 5000, %s node: {resources: {cpu: %d, memory: 256Gi, pods: 30}, labels: {%s: zone-%d}}}",
			i, tenant, 32+8*(i%5), corev1.LabelTopologyZone, i%3))
	}
	f.configPath = f.configFile(groups...)
	f.specs = must(builder.Load(f.configPath, nil)).Specs()

	var writers errgroup.Group
	writers.SetLimit(8)
	for stage := range 2 {
		for resource, object := range f.stored() {
			if (resource.Resource == "namespaces") == (stage == 0) {
				writers.Go(func() error {
					_, err := f.dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(b.Context(), object, metav1.CreateOptions{})
					if err == nil && resource.Resource == "nodes" {
						// Admission taints a new Node as not ready, and no controller runs here to clear that.
						_, err = f.client.CoreV1().Nodes().Patch(b.Context(), object.GetName(), types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
					}
					return err
				})
			}
		}
		check(b, writers.Wait())
	}
	f.addDisks()
	f.kubeconfig = f.proxied(b, func(w http.ResponseWriter, r *http.Request, next http.Handler) { f.servePods(w, r, next, nil) })
	return f
}

func (f *fleet) nodeName(i int) string { return fmt.Sprintf("g%d-%d", i/25, i) }

func (f *fleet) node(i int) *corev1.Node {
	node := f.specs[i/25].Template(f.nodeName(i))
	node.APIVersion, node.Kind = "v1", "Node"
	return node
}

func (f *fleet) hostLabels(i int) map[string]string {
	return map[string]string{nodegroup.GroupLabel: f.specs[i/25].Name, "name": f.nodeName(i)}
}

func (f *fleet) stored() iter.Seq2[schema.GroupVersionResource, *unstructured.Unstructured] {
	return func(yield func(schema.GroupVersionResource, *unstructured.Unstructured) bool) {
		emit := func(resource string, data []byte) {
			object := &unstructured.Unstructured{}
			check(f.t, object.UnmarshalJSON(must(yaml.YAMLToJSON(data))))
			yield(object.GroupVersionKind().GroupVersion().WithResource(resource), object)
		}
		for i := range f.size / 5 {
			name := fmt.Sprint("ns-", i)
			emit("namespaces", []byte(namespace(name, fmt.Sprint("workspace: ws-", i/10))))
			emit("resourcequotas", []byte(strings.ReplaceAll(quota("requests.cpu: 100000, requests.memory: 1Pi, pods: 100000"), "@", name)))
			if i%10 == 0 {
				emit("resourcequotas", []byte(workspaceQuota(fmt.Sprint("ws-", i/10), "requests.cpu: 1000000")))
			}
		}
		for i := range f.size {
			emit("nodes", must(json.Marshal(f.node(i))))
			template := hollowhost.PodTemplate()
			template.Labels, template.Spec.Containers[0].Args = f.hostLabels(i), []string{"--name=" + f.nodeName(i)}
			emit("replicationcontrollers", must(json.Marshal(corev1.ReplicationController{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ReplicationController"},
				ObjectMeta: metav1.ObjectMeta{Namespace: f.system(), Name: f.nodeName(i), Labels: f.hostLabels(i)},
				Spec:       corev1.ReplicationControllerSpec{Template: template},
			})))
		}
	}
}

func (f *fleet) pods(yield func(*corev1.Pod) bool) {
	for i := range 30 * f.size {
		shape := int64(i / 7 % 20)
		pod := &corev1.Pod{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: fmt.Sprint("ns-", i/150), Name: fmt.Sprint("pod-", i), UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: "1",
				Labels: map[string]string{"app": fmt.Sprint("app-", shape)}, CreationTimestamp: metav1.NewTime(time.Unix(int64(i%977), 0)),
			},
			Spec: corev1.PodSpec{NodeName: f.nodeName(i / 30), Containers: []corev1.Container{{Name: "main", Image: "example", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": *resource.NewMilliQuantity(100+100*shape, resource.DecimalSI), "memory": *resource.NewQuantity((1+shape%4)<<30, resource.BinarySI)},
			}}}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning},
		}
		if i%pendingEvery == 0 {
			pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
			}}
		}
		yield(pod)
	}
}

func (f *fleet) hostPods(yield func(*corev1.Pod) bool) {
	for i := range f.size {
		yield(&corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{Namespace: f.system(), Name: f.nodeName(i), Labels: f.hostLabels(i), ResourceVersion: "1"},
		})
	}
}

// servePods answers a watch of pods with the fleet's, as an API server streams a list. change may be nil.
func (f *fleet) servePods(w http.ResponseWriter, r *http.Request, next http.Handler, change func(*corev1.Pod, int)) {
	if !strings.HasSuffix(r.URL.Path, "/pods") || r.URL.Query().Get("watch") != "true" {
		next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	out := bufio.NewWriterSize(w, 64<<10)
	send := func(kind string, pod *corev1.Pod) {
		_, _ = fmt.Fprintf(out, "{\"type\":%q,\"object\":%s}\n", kind, must(json.Marshal(pod)))
	}
	if r.URL.Query().Get("sendInitialEvents") == "true" {
		pods := f.pods
		if strings.Contains(r.URL.Path, "/namespaces/") {
			pods, change = f.hostPods, nil
		}
		i := 0
		for pod := range pods {
			if change != nil {
				change(pod, i)
			}
			i++
			send("ADDED", pod)
		}
		send("BOOKMARK", &corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}},
		})
	}
	_ = out.Flush()
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// dump writes the cluster as one list, the way kubectl get -o yaml does.
func (f *fleet) dump() string {
	path := filepath.Join(f.t.TempDir(), "dump.yaml")
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	must(out.WriteString("apiVersion: v1\nitems:\n"))
	for _, object := range f.stored() {
		must(out.Write(must(yaml.Marshal([]*unstructured.Unstructured{object}))))
	}
	for pod := range f.pods {
		must(out.Write(must(yaml.Marshal([]*corev1.Pod{pod}))))
	}
	must(out.WriteString("kind: List\n"))
	check(f.t, errors.Join(out.Flush(), file.Close()))
	return path
}
