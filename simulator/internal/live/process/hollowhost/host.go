// Package hollowhost stands in for the cluster that hosts kubemark's hollow nodes. It runs each hollow-node pod as a
// local process, so that a run exercises the production kubemark backend.
package hollowhost

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// Gate is the scheduling gate that keeps the scheduler and the autoscaler off hollow-node pods.
const Gate = "quotamark/hollow-node"

const (
	// morphKubelet is the kubemark flag by which a hollow-node pod is recognized.
	morphKubelet = "--morph=kubelet"
	// maxCrashes is how many quick crashes in a row fail the run. After fewer, the kubelet is restarted.
	maxCrashes = 3
)

// PodTemplate returns the template for hollow-node pods that a Host can run.
func PodTemplate() *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		SchedulingGates: []corev1.PodSchedulingGate{{Name: Gate}},
		Containers: []corev1.Container{
			{Name: "hollow-kubelet", Image: "kubemark", Command: []string{"/kubemark", morphKubelet}},
		},
	}}
}

// IsHollow reports whether a pod runs a hollow kubelet.
func IsHollow(pod *corev1.Pod) bool { return kubeletArgs(pod) != nil }

// kubeletArgs returns the --name=value flags of a pod's hollow kubelet, with $(NODE_NAME) expanded. It returns nil for
// a pod that runs none.
func kubeletArgs(pod *corev1.Pod) []string {
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if line := strings.Join(slices.Concat(c.Command, c.Args), " "); strings.Contains(line, morphKubelet) {
			name := pod.Name
			for _, variable := range c.Env {
				if variable.Name == "NODE_NAME" && variable.Value != "" {
					name = variable.Value
				}
			}
			words := strings.Fields(strings.ReplaceAll(line, "$(NODE_NAME)", name))
			return slices.DeleteFunc(words, func(word string) bool {
				return !strings.HasPrefix(word, "--") || !strings.Contains(word, "=")
			})
		}
	}
	return nil
}

// Host runs the hollow kubelets of one namespace.
type Host struct {
	Sandbox    *process.Sandbox
	Client     kubernetes.Interface
	Namespace  string
	Kubeconfig string
	// Capacity is how many kubelets the host may run. One more fails the run.
	Capacity Capacity

	// mu guards kubelets, which is keyed by pod UID, and each kubelet's child.
	mu       sync.Mutex
	kubelets map[types.UID]*kubelet
}

// kubelet is the process that runs for one hollow-node pod.
type kubelet struct {
	pod   string
	stop  context.CancelFunc
	child *process.Child
}

// Start watches the namespace in the background until ctx ends, and runs a kubelet for each hollow-node pod.
func (h *Host) Start(ctx context.Context) error {
	h.kubelets = map[types.UID]*kubelet{}
	informer := coreinformers.NewPodInformer(h.Client, h.Namespace, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { h.add(ctx, object.(*corev1.Pod)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			h.remove(object.(*corev1.Pod))
		},
	})
	go informer.RunWithContext(ctx)
	return err
}

// add starts a kubelet for a new pod, if that is a hollow-node pod.
func (h *Host) add(ctx context.Context, pod *corev1.Pod) {
	args := kubeletArgs(pod)
	if args == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.Capacity.Check(len(h.kubelets) + 1); err != nil {
		h.Sandbox.Fail(err)
		return
	}
	ctx, stop := context.WithCancel(ctx)
	k := &kubelet{pod: pod.Name, stop: stop}
	h.kubelets[pod.UID] = k
	go func() {
		if err := h.keepRunning(ctx, k, args); err != nil && ctx.Err() == nil {
			h.Sandbox.Fail(err)
		}
	}()
}

// remove stops the kubelet of a deleted pod, if it has one.
func (h *Host) remove(pod *corev1.Pod) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if k := h.kubelets[pod.UID]; k != nil {
		k.stop()
		delete(h.kubelets, pod.UID)
	}
}

// keepRunning runs a kubelet until ctx ends, and restarts it when it dies, as its pod's restart policy would. It fails
// after maxCrashes quick crashes in a row.
func (h *Host) keepRunning(ctx context.Context, k *kubelet, args []string) error {
	for crashes := 0; ; {
		child, err := h.Sandbox.Start(process.Spec{
			Name: "hollow-" + k.pod, Component: "hollow-kubelet", Args: append(args, "--kubeconfig="+h.Kubeconfig),
			// Hundreds of these share a few cores.
			Env: []string{"GOMAXPROCS=1"},
		})
		if err != nil {
			return err
		}
		h.mu.Lock()
		k.child = child
		h.mu.Unlock()
		started := time.Now()
		select {
		case <-ctx.Done():
			child.Kill()
			return nil
		case <-child.Done():
		}
		if time.Since(started) > 10*time.Second {
			crashes = 0
		}
		crashes++
		if crashes == maxCrashes {
			return fmt.Errorf("for the third time in a row, %w", child.Err())
		}
	}
}

// Crash kills the kubelets whose pod's name starts with prefix, and returns how many.
func (h *Host) Crash(prefix string) (count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, k := range h.kubelets {
		if k.child != nil && strings.HasPrefix(k.pod, prefix) {
			k.child.Kill()
			count++
		}
	}
	return count
}
