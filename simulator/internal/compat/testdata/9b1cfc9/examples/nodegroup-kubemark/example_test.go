package kubemark_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup/kubemark"
)

func ExampleCheckTemplate() {
	proxy := corev1.Container{Command: []string{"/kubemark", "--morph=proxy"}}
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{proxy}}}
	fmt.Println(kubemark.CheckTemplate(template))
	// Output: the hollow node's pod has no container that passes --morph=kubelet
}
