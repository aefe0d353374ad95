package autoscaler

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/workload"
)

func TestWhichPodsKeepANode(t *testing.T) {
	onDisk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	inMemory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	safeToEvict := map[string]string{workload.SafeToEvictAnnotation: "true"}
	for name, c := range map[string]struct {
		controller  string
		annotations map[string]string
		volume      corev1.VolumeSource
		flags       []string
		want        bool
	}{
		"a Job's pod":               {controller: "Job"},
		"a DaemonSet's pod":         {controller: "DaemonSet", volume: onDisk},
		"a custom controller's pod": {controller: "PyTorchJob", want: true},
		"one that the flag lets go": {
			controller: "PyTorchJob", flags: []string{"--skip-nodes-with-custom-controller-pods=false"},
		},
		"one that is safe to evict":   {controller: "PyTorchJob", annotations: safeToEvict},
		"a volume on the node's disk": {controller: "Job", volume: onDisk, want: true},
		"a volume in memory":          {controller: "Job", volume: inMemory},
		"a volume that it can spare": {
			controller: "Job", volume: onDisk, annotations: map[string]string{localVolumesAnnotation: "u,v"},
		},
		"a volume that the flag ignores": {
			controller: "Job", volume: onDisk, flags: []string{"--skip-nodes-with-local-storage=false"},
		},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: c.volume}}}}
		pod.Annotations = c.annotations
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: c.controller, Controller: new(true)}}
		testcheck.Equal(t, name, c.want, newTestCluster(t, c.flags...).loop.settings.KeepsNode(pod))
	}
}
