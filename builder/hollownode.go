package builder

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/nodegroup"
)

// HollowNode defines the pod that runs a hollow node.
type HollowNode struct {
	// Image is a container image that contains /kubemark. The pod then runs a hollow kubelet and nothing else.
	Image string `json:"image,omitempty"`
	// KubeconfigSecret is the Secret in the host's namespace whose key
	// kubelet.kubeconfig reaches the cluster under test. The default is kubeconfig.
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// PodTemplate is the complete pod, as an alternative to an image. One of its containers must pass --morph=kubelet.
	PodTemplate *corev1.PodTemplateSpec `json:"podTemplate,omitempty"`
}

// template returns a pod built around Image, or else PodTemplate. If neither is set it returns nil, and the backend
// clones an existing hollow node.
func (h HollowNode) template() *corev1.PodTemplateSpec {
	if h.Image == "" {
		return h.PodTemplate
	}
	// If the host is also the cluster under test, the pod must not run on a simulated node or trigger a scale-up.
	realNodes := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: nodegroup.GroupLabel, Operator: corev1.NodeSelectorOpDoesNotExist},
		},
	}}}
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		AutomountServiceAccountToken: ptr.To(false),
		EnableServiceLinks:           ptr.To(false),
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: realNodes,
		}},
		Containers: []corev1.Container{{
			Name:  "hollow-kubelet",
			Image: h.Image,
			Command: []string{
				"/kubemark", "--morph=kubelet", "--kubeconfig=/kubeconfig/kubelet.kubeconfig",
				"--use-host-image-service=false",
			},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("40m"),
				corev1.ResourceMemory: resource.MustParse("100Mi"),
			}},
			// The stock hollow kubelet raises its own limits as it starts.
			SecurityContext: &corev1.SecurityContext{Privileged: ptr.To(true)},
			VolumeMounts:    []corev1.VolumeMount{{Name: "kubeconfig", MountPath: "/kubeconfig", ReadOnly: true}},
		}},
		Volumes: []corev1.Volume{{
			Name: "kubeconfig",
			VolumeSource: corev1.VolumeSource{
				Secret: &corev1.SecretVolumeSource{SecretName: cmp.Or(h.KubeconfigSecret, "kubeconfig")},
			},
		}},
	}}
}
