package component

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	apitest "k8s.io/cri-api/pkg/apis/testing"
	kubelettypes "k8s.io/kubelet/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// containerRuntime is kubemark's fake runtime, except that init containers finish.
type containerRuntime struct {
	*apitest.FakeRuntimeService
	client kubernetes.Interface
}

// newContainerRuntime returns a runtime that reports itself ready. It reads pods through client.
func newContainerRuntime(ctx context.Context, client kubernetes.Interface) *containerRuntime {
	fake := apitest.NewFakeRuntimeService()
	fake.FakeStatus = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{
		{Type: runtimeapi.RuntimeReady, Status: true},
		{Type: runtimeapi.NetworkReady, Status: true},
	}}
	// The fake records every call, so clear the record regularly to bound its memory.
	go wait.UntilWithContext(ctx, func(context.Context) {
		fake.Lock()
		defer fake.Unlock()
		fake.Called = nil
	}, time.Minute)
	return &containerRuntime{FakeRuntimeService: fake, client: client}
}

// StartContainer starts a container. If it is an init container and not a sidecar, it also stops it at once, so that
// the pod can proceed.
func (r *containerRuntime) StartContainer(ctx context.Context, id string) error {
	if err := r.FakeRuntimeService.StartContainer(ctx, id); err != nil {
		return err
	}
	status, err := r.ContainerStatus(ctx, id, false)
	if err != nil {
		return err
	}
	labels := status.GetStatus().GetLabels()
	namespace := kubelettypes.GetPodNamespace(labels)
	name := kubelettypes.GetPodName(labels)
	pod, err := r.client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	runsToCompletion := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == kubelettypes.GetContainerName(labels) && !podutil.IsRestartableInitContainer(&c)
	})
	if runsToCompletion {
		return r.StopContainer(ctx, id, 0)
	}
	return nil
}
