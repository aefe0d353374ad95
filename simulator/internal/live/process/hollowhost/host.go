// Package hollowhost stands in for the host cluster. It runs each hollow-node
// pod as a local process, so that the production backend is the one exercised.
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
	morphKubelet = "--morph=kubelet"
	// maxCrashes quick deaths in a row end the run. After fewer, the kubelet is restarted.
	maxCrashes = 3
)

// PodTemplate is the pod of a hollow node that this host runs.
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
	// Capacity is how many it may run. One more fails the sandbox.
	Capacity Capacity

	mu       sync.Mutex
	kubelets map[types.UID]*kubelet
}

type kubelet struct {
	pod   string
	stop  context.CancelFunc
	child *process.Child
}

// Start follows the namespace's pods until ctx ends.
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

func (h *Host) remove(pod *corev1.Pod) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if k := h.kubelets[pod.UID]; k != nil {
		k.stop()
		delete(h.kubelets, pod.UID)
	}
}

// keepRunning restarts a kubelet that dies, as its pod's restart policy would.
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
