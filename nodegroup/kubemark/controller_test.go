package kubemark

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/nodegroup"
)

func TestACloneTakesTheGroupsShape(t *testing.T) {
	group := &nodegroup.Spec{
		Name:      "gpu",
		Resources: corev1.ResourceList{"cpu": resource.MustParse("9"), "nvidia.com/gpu": resource.MustParse("2")},
		Reserved:  corev1.ResourceList{"cpu": resource.MustParse("1")},
		Labels:    map[string]string{"zone": "a", "node-role.kubernetes.io/worker": ""},
		Taints:    []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}},
	}
	// The group label and the role are missing: NodeRestriction would refuse them.
	const shape = "--morph=kubelet --name=gpu-1 " +
		"--extended-resources=cpu=8,ephemeral-storage=100Gi,memory=3840Mi,nvidia.com/gpu=2 " +
		"--node-labels=beta.kubernetes.io/arch=amd64,beta.kubernetes.io/os=linux,kubernetes.io/arch=amd64," +
		"kubernetes.io/hostname=gpu-1,kubernetes.io/os=linux,zone=a " +
		"--max-pods=110 --register-with-taints=gpu=yes:NoSchedule"
	for name, c := range map[string]struct{ command, want []string }{
		"a list of arguments": {
			[]string{"/kubemark", "--name=$(NODE_NAME)", "--morph=kubelet", "--node-labels", "old=1", "--v=2"},
			strings.Fields("/kubemark " + shape + " --v=2"),
		},
		"a shell script": {
			[]string{"/bin/sh", "-c", "/kubemark --morph=kubelet --name=$(NODE_NAME) --max-pods 5 --v=2 >>/log 2>&1"},
			[]string{"/bin/sh", "-c", "/kubemark " + shape + " --v=2 >>/log 2>&1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rc, err := newController(&corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{
				{Command: c.command},
				{
					Command: []string{"--morph=proxy"},
					Env:     []corev1.EnvVar{{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{}}},
				},
			}}}, group, "gpu-1")
			if err != nil {
				t.Fatal(err)
			}
			containers := rc.Spec.Template.Spec.Containers
			if diff := cmp.Diff(c.want, containers[0].Command); diff != "" {
				t.Errorf("command (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff([]corev1.EnvVar{{Name: "NODE_NAME", Value: "gpu-1"}}, containers[1].Env); diff != "" {
				t.Errorf("the proxy's environment (-want +got):\n%s", diff)
			}
		})
	}
}
