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
)

// containerRuntime is kubemark's fake runtime, except that init containers finish.
type containerRuntime struct {
	*apitest.FakeRuntimeService
	client kubernetes.Interface
}

func newContainerRuntime(ctx context.Context, client kubernetes.Interface) *containerRuntime {
	fake := apitest.NewFakeRuntimeService()
	fake.FakeStatus = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{
		{Type: runtimeapi.RuntimeReady, Status: true},
		{Type: runtimeapi.NetworkReady, Status: true},
	}}
	// The fake records every call, so its memory would grow without end.
	go wait.UntilWithContext(ctx, func(context.Context) {
		fake.Lock()
		defer fake.Unlock()
		fake.Called = nil
	}, time.Minute)
	return &containerRuntime{fake, client}
}

func (r *containerRuntime) StartContainer(ctx context.Context, id string) error {
	if err := r.FakeRuntimeService.StartContainer(ctx, id); err != nil {
		return err
	}
	status, err := r.ContainerStatus(ctx, id, false)
	if err != nil {
		return err
	}
	labels := status.GetStatus().GetLabels()
	namespace, name := kubelettypes.GetPodNamespace(labels), kubelettypes.GetPodName(labels)
	pod, err := r.client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		isSidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		return c.Name == kubelettypes.GetContainerName(labels) && !isSidecar
	}) {
		return r.StopContainer(ctx, id, 0)
	}
	return nil
}
