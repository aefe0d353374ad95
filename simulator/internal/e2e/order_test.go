package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kubemark"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
)

// The tests in this file each force one order of events that the fault suite meets only by chance.

const kwokFourCores = "{name: @, maxSize: 50, backend: kwok, tenant: {namespace: @}, node: {resources: {cpu: 4}}}"

// register creates a Node as a kubelet would. Unless labelled is set, it lacks the group's label, which a kubelet may
// not set.
func (w *world) register(spec *nodegroup.Spec, name string, labelled bool) {
	node := spec.Template(name)
	if !labelled {
		delete(node.Labels, nodegroup.GroupLabel)
	}
	must(w.client.CoreV1().Nodes().Create(w.t.Context(), node, metav1.CreateOptions{}))
}

// getNode reads a Node and returns the error, which is nil if the Node exists.
func (w *world) getNode(name string) error {
	_, err := w.client.CoreV1().Nodes().Get(w.t.Context(), name, metav1.GetOptions{})
	return err
}

func TestANodeIsDeletedWithItsControllerThoughReconcileNeverSawItRun(t *testing.T) {
	for _, labelled := range []bool{true, false} {
		t.Run(fmt.Sprint("labelled=", labelled), func(t *testing.T) {
			w := newWorld(t)
			ctx, spec, name := t.Context(), w.config(fourCores).Specs()[0], w.name+"-orphan"
			backend := must(kubemark.New(kubemark.Config{
				Cluster: w.Config, Host: w.Config, Namespace: w.system(), Groups: []*nodegroup.Spec{spec},
				PodTemplate: hollowhost.PodTemplate(),
			}))
			check(t, backend.Start(ctx))
			state := func() (states string) {
				for _, instance := range must(backend.Instances(spec.Name)) {
					states += fmt.Sprint(instance.State, instance.Node != nil)
				}
				return states
			}
			check(t, backend.Create(ctx, spec, name))
			w.register(spec, name, labelled)
			w.register(spec, w.name+"-of-another-host", true)
			eventually(t, "instances", fmt.Sprint(nodegroup.Running, true)+fmt.Sprint(nodegroup.Deleting, true), state)

			background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
			check(t, w.client.CoreV1().ReplicationControllers(w.system()).Delete(ctx, name, background))
			poll(t, "the backend's cache", func() string {
				if _, found := backend.GroupOf(name); found {
					if got := state(); strings.Contains(got, fmt.Sprint(nodegroup.Running, true)) {
						return fmt.Sprintf("got the instances %q, want none running", got)
					}
				}
				return ""
			})
			poll(t, "after Reconcile", func() string {
				check(t, backend.Reconcile(ctx))
				if w.getNode(name) == nil {
					return "the Node " + name + " exists, want it deleted"
				}
				return ""
			})
			equal(t, "reading a Ready Node that never had a controller here", nil, w.getNode(w.name+"-of-another-host"))
			check(t, w.client.CoreV1().Nodes().Delete(ctx, w.name+"-of-another-host", metav1.DeleteOptions{}))
		})
	}
}

func TestANodeComesUpThoughAControllerLostItsUpdate(t *testing.T) {
	for _, victim := range []string{"kwok", "the node lifecycle controller"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			c := bareCluster(t)
			var down atomic.Bool
			var lost atomic.Int32
			cutOff := *c.ControlPlane
			cutOff.Kubeconfig = c.proxied(t, func(out http.ResponseWriter, r *http.Request, next http.Handler) {
				if down.Load() && strings.HasPrefix(r.URL.Path, "/api/v1/nodes/") {
					lost.Add(1)
					http.Error(out, "the API server is going away", http.StatusInternalServerError)
					return
				}
				next.ServeHTTP(out, r)
			})
			forKwok, forControllers := &cutOff, c.ControlPlane
			if victim != "kwok" {
				forKwok, forControllers = forControllers, forKwok
			}
			check(t, forControllers.StartControllers())
			check(t, forKwok.StartKwok())
			w := c.world(t)
			config := w.config(kwokFourCores)
			first := w.provider(config, builder.Options{})
			check(t, first.NodeGroups()[0].IncreaseSize(t.Context(), 1))
			w.awaitNodes("@", 1)

			down.Store(true)
			check(t, first.NodeGroups()[0].IncreaseSize(t.Context(), 1))
			poll(t, "lost updates", func() string {
				if lost.Load() == 0 {
					return "got 0, want at least 1"
				}
				return ""
			})
			// The outage lasts until the victim has given up, and no provider helps meanwhile.
			check(t, first.Cleanup())
			awaitQuiet(t, "the lost updates", func() (string, string) { return fmt.Sprint(lost.Load()), "" })
			down.Store(false)

			w.provider(config, builder.Options{})
			w.awaitNodes("@", 2)
		})
	}
}

func TestWhatACancelledNodeLeavesIsChargedThoughNoWatchShowsIt(t *testing.T) {
	for name, leave := range map[string]func(*world, *nodegroup.Spec, string){
		"a Node": func(w *world, spec *nodegroup.Spec, name string) { w.register(spec, name, false) },
		"a kubelet": func(w *world, spec *nodegroup.Spec, name string) {
			pod := &corev1.Pod{Spec: hollowhost.PodTemplate().Spec}
			pod.Name, pod.Labels = name+"-late", map[string]string{nodegroup.GroupLabel: spec.Name, "name": name}
			must(w.client.CoreV1().Pods(w.system()).Create(w.t.Context(), pod, metav1.CreateOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, link := newWorld(t), &network{}
			w.apply(quota("requests.cpu: 4"))
			config := w.config(fourCores)
			config.Cluster.UseKubeconfig(w.proxied(t, link.handle))
			group := w.provider(config, builder.Options{}).NodeGroups()[0]

			link.lagging.Store(true)
			check(t, group.IncreaseSize(t.Context(), 1))
			node := group.Nodes()[0].Name
			w.awaitLedgerWithout(`"grants"`)
			check(t, group.DecreaseTargetSize(t.Context(), -1))
			eventually(t, "instances, controllers and pods", 0, func() int {
				kubelets := must(w.client.CoreV1().Pods(w.system()).List(t.Context(), metav1.ListOptions{})).Items
				return len(group.Nodes()) + w.controllerCount() + len(kubelets)
			})
			leave(w, config.Specs()[0], node)
			testfiles.WantError(t, group.IncreaseSize(t.Context(), 1), "4 of 4 taken")

			link.heal()
			eventually(t, "a grant, once that has been removed", nil, func() error {
				return group.IncreaseSize(t.Context(), 1)
			})
		})
	}
}
