//go:build bench

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testfleet"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
)

// fleet is a testfleet.Fleet on a real API server, but for its pods. No API
// server on two cores holds 150,000 of those, so a proxy in front of it generates them.
type fleet struct {
	*world
	testfleet.Fleet
	configPath string
	specs      []*nodegroup.Spec
}

func newFleet(b *testing.B, size int) *fleet {
	f := &fleet{world: bareCluster(b).bare(b), Fleet: testfleet.Fleet{Nodes: size}}
	f.apply(namespace("@-system", ""))
	var groups []string
	for i, spec := range f.Groups() {
		group := builder.NodeGroup{Name: spec.Name, MaxSize: spec.MaxSize, Isolate: new(false)}
		group.Node = builder.Node{Resources: spec.Resources, Labels: spec.Labels}
		if spec.Dedicated() {
			group.Tenant = &spec.Tenant
		}
		if i == 1 {
			group.MinSize = 1025 // so that 1,000 more nodes are allowed at any size
		}
		groups = append(groups, string(must(json.Marshal(group))))
	}
	f.configPath = f.configFile(groups...)
	f.specs = must(builder.Load(f.configPath, nil)).Specs()

	var writers errgroup.Group
	writers.SetLimit(8)
	for _, namespaces := range []bool{true, false} {
		for _, object := range f.stored() {
			if (object.GetKind() == "Namespace") == namespaces {
				writers.Go(func() error { return f.create(object) })
			}
		}
		check(b, writers.Wait())
	}
	f.Started = time.Now().Add(time.Second)
	return f
}

func (f *fleet) create(object *unstructured.Unstructured) error {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	client, ctx := f.dynamic.Resource(resource).Namespace(object.GetNamespace()), f.t.Context()
	created, err := client.Create(ctx, object, metav1.CreateOptions{})
	switch {
	case err != nil:
	case object.GetKind() == "Node":
		// Admission taints a new Node as not ready, and no controller runs here to clear that.
		untaint := []byte(`{"spec":{"taints":null}}`)
		_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, untaint, metav1.PatchOptions{})
	case strings.HasPrefix(object.GetKind(), "PersistentVolume"):
		created.Object["status"] = object.Object["status"]
		_, err = client.UpdateStatus(ctx, created, metav1.UpdateOptions{})
	}
	return err
}

func (f *fleet) specOf(node int) *nodegroup.Spec { return f.specs[node/testfleet.NodesPerGroup] }

func (f *fleet) node(i int) *corev1.Node { return f.specOf(i).Template(testfleet.NodeName(i)) }

// hostMeta returns the metadata of the i-th hollow node's controller, which its pod has too.
func (f *fleet) hostMeta(i int) metav1.ObjectMeta {
	name := testfleet.NodeName(i)
	labels := map[string]string{nodegroup.GroupLabel: f.specOf(i).Name, "name": name}
	return metav1.ObjectMeta{Namespace: f.system(), Name: name, Labels: labels}
}

// stored returns all objects but the pods.
func (f *fleet) stored() (objects []*unstructured.Unstructured) {
	add := func(kind string, typed runtime.Object) {
		object := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(typed))}
		object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		objects = append(objects, object)
	}
	for namespace, quota := range f.Namespaces {
		add("Namespace", namespace)
		add("ResourceQuota", quota)
	}
	for name, cores := range f.Workspaces {
		object := &unstructured.Unstructured{}
		check(f.t, yaml.Unmarshal([]byte(workspaceQuota(name, fmt.Sprint("requests.cpu: ", cores))), object))
		objects = append(objects, object)
	}
	for volume, claim := range f.Disks {
		add("PersistentVolume", volume)
		add("PersistentVolumeClaim", claim)
	}
	for i := range f.Nodes {
		template := hollowhost.PodTemplate()
		template.Labels = f.hostMeta(i).Labels
		template.Spec.Containers[0].Args = []string{"--name=" + testfleet.NodeName(i)}
		add("Node", f.node(i))
		add("ReplicationController", &corev1.ReplicationController{
			ObjectMeta: f.hostMeta(i), Spec: corev1.ReplicationControllerSpec{Template: template},
		})
	}
	return objects
}

// podProxy answers each watch of pods with the fleet's, as an API server streams a list.
type podProxy struct {
	*fleet
	pods       testfleet.Fleet
	kubeconfig string
	// churns takes a round of changes for the watch of the cluster's pods.
	churns chan int
	round  int
}

func (f *fleet) newPodProxy(b *testing.B, constrained bool) *podProxy {
	p := &podProxy{fleet: f, pods: f.Fleet, churns: make(chan int)}
	p.pods.Constrained = constrained
	p.kubeconfig = f.proxied(b, p.handle)
	return p
}

// churn replaces 1% of the pods, and leaves the provider the time to read the events.
func (p *podProxy) churn() {
	p.churns <- p.round
	p.round++
	time.Sleep(100*time.Millisecond + time.Duration(p.Nodes)*100*time.Microsecond)
}

func (p *podProxy) handle(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if !strings.HasSuffix(r.URL.Path, "/pods") || r.URL.Query().Get("watch") != "true" {
		next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	out := bufio.NewWriterSize(w, 64<<10)
	send := func(kind string, pod *corev1.Pod) {
		pod.APIVersion, pod.Kind, pod.ResourceVersion = "v1", "Pod", "1"
		_, _ = fmt.Fprintf(out, "{\"type\":%q,\"object\":%s}\n", kind, must(json.Marshal(pod)))
	}
	churns, count, podAt := p.churns, p.pods.Pods(), func(i int) *corev1.Pod { return p.pods.Pod(i, 0) }
	if isHost := strings.Contains(r.URL.Path, "/namespaces/"); isHost {
		churns, count, podAt = nil, p.Nodes, func(i int) *corev1.Pod { return &corev1.Pod{ObjectMeta: p.hostMeta(i)} }
	}
	if r.URL.Query().Get("sendInitialEvents") == "true" {
		for i := range count {
			send("ADDED", podAt(i))
		}
		end := map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		send("BOOKMARK", &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: end}})
	}
	for out.Flush() == nil && http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case round := <-churns:
			for gone, added := range p.pods.Churn(round) {
				send("DELETED", gone)
				send("ADDED", added)
			}
		}
	}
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
	for i := range f.Pods() {
		must(out.Write(must(yaml.Marshal([]*corev1.Pod{f.Pod(i, 0)}))))
	}
	must(out.WriteString("kind: List\n"))
	check(f.t, errors.Join(out.Flush(), file.Close()))
	return path
}
