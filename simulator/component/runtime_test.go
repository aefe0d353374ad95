package component

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	apitest "k8s.io/cri-api/pkg/apis/testing"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestOnlyInitContainersExitOnceStarted(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "p"},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{
				{Name: "init"}, {Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
			},
			Containers: []corev1.Container{{Name: "main"}},
		},
	}
	for name, want := range map[string]runtimeapi.ContainerState{
		"init":    runtimeapi.ContainerState_CONTAINER_EXITED,
		"sidecar": runtimeapi.ContainerState_CONTAINER_RUNNING,
		"main":    runtimeapi.ContainerState_CONTAINER_RUNNING,
	} {
		t.Run(name, func(t *testing.T) {
			container := &apitest.FakeContainer{}
			container.Id = "id"
			container.Labels = map[string]string{
				kubelettypes.KubernetesPodNamespaceLabel:  pod.Namespace,
				kubelettypes.KubernetesPodNameLabel:       pod.Name,
				kubelettypes.KubernetesContainerNameLabel: name,
			}
			r := newContainerRuntime(t.Context(), fake.NewClientset(pod))
			r.SetFakeContainers([]*apitest.FakeContainer{container})
			testcheck.NoError(t, r.StartContainer(t.Context(), "id"))
			testcheck.Equal(t, "state", want, container.State)
		})
	}
}
