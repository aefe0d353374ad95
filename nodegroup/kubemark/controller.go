package kubemark

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

const (
	// nameLabel holds a controller's name, on the controller and on its pods.
	nameLabel = "name"
	// morphKubelet is the flag that makes the kubemark binary run as a kubelet.
	morphKubelet = "--morph=kubelet"
	// shapeFlag matches the kubelet flags that set a Node's shape: its name, resources, labels and taints.
	shapeFlag = `--(name|extended-resources|node-labels|register-with-taints|max-pods)`
)

var (
	// shapeArgument matches a shape flag that is an argument of its own.
	shapeArgument = regexp.MustCompile(`^` + shapeFlag + `(=|$)`)
	// shapeInScript matches a shape flag and its value inside a shell script.
	shapeInScript = regexp.MustCompile(`\s` + shapeFlag + `(=|\s+)\S*`)
)

// CheckTemplate returns an error if no container of the pod runs a hollow kubelet.
func CheckTemplate(template *corev1.PodTemplateSpec) error {
	if kubeletContainer(&template.Spec) == nil {
		return errors.New("the hollow node's pod has no container that passes " + morphKubelet)
	}
	return nil
}

// newController returns the controller that runs one node of a group. Its pod is a copy of template, with the kubelet's
// flags set to register the group's Node under the given name.
func newController(
	template *corev1.PodTemplateSpec, group *nodegroup.Spec, name string,
) (*corev1.ReplicationController, error) {
	if err := CheckTemplate(template); err != nil {
		return nil, err
	}
	pod := template.DeepCopy()
	kubelet := kubeletContainer(&pod.Spec)
	node := group.Template(name)
	// A hollow kubelet reserves nothing, so it gets a smaller capacity.
	node.Status.Capacity = resources.Subtract(node.Status.Capacity, group.Reserved)
	flags := shapeFlags(node)
	kubelet.Command = replaceShapeFlags(kubelet.Command, flags)
	kubelet.Args = replaceShapeFlags(kubelet.Args, flags)

	// The proxy and the problem detector must use the same node name as the kubelet.
	for _, container := range pod.Spec.Containers {
		for i, variable := range container.Env {
			if variable.Name == "NODE_NAME" {
				container.Env[i] = corev1.EnvVar{Name: variable.Name, Value: name}
			}
		}
	}

	labels := map[string]string{nodegroup.GroupLabel: group.Name, nameLabel: name}
	if pod.Labels == nil {
		pod.Labels = map[string]string{}
	}
	maps.Copy(pod.Labels, labels)
	return &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.ReplicationControllerSpec{Replicas: ptr.To[int32](1), Selector: labels, Template: pod},
	}, nil
}

// shapeFlags returns the flags that make a hollow kubelet register the given Node. Labels that a kubelet may not set
// are left out; Reconcile adds them later.
func shapeFlags(node *corev1.Node) []string {
	var resources, labels, taints []string
	for name, size := range node.Status.Capacity {
		if name != corev1.ResourcePods {
			resources = append(resources, fmt.Sprintf("%s=%s", name, size.String()))
		}
	}
	for key, value := range node.Labels {
		if kubeletMaySet(key) {
			labels = append(labels, key+"="+value)
		}
	}
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	slices.Sort(resources)
	slices.Sort(labels)
	flags := []string{
		"--name=" + node.Name,
		"--extended-resources=" + strings.Join(resources, ","),
		"--node-labels=" + strings.Join(labels, ","),
		fmt.Sprintf("--max-pods=%d", node.Status.Capacity.Pods().Value()),
	}
	if len(taints) > 0 {
		flags = append(flags, "--register-with-taints="+strings.Join(taints, ","))
	}
	return flags
}

// replaceShapeFlags removes a command's own shape flags, and inserts flags after --morph=kubelet. The command may be a
// list of arguments, or contain a shell script.
func replaceShapeFlags(command, flags []string) []string {
	var out []string
	for i := 0; i < len(command); i++ {
		switch word := command[i]; {
		case word == morphKubelet:
			out = append(out, word)
			out = append(out, flags...)
		case strings.Contains(word, morphKubelet):
			script := shapeInScript.ReplaceAllString(word, "")
			out = append(out, strings.Replace(script, morphKubelet, morphKubelet+" "+strings.Join(flags, " "), 1))
		case !shapeArgument.MatchString(word):
			out = append(out, word)
		case !strings.Contains(word, "="):
			i++ // the value is the next argument
		}
	}
	return out
}

// kubeletContainer returns the first container that runs a hollow kubelet, or nil.
func kubeletContainer(pod *corev1.PodSpec) *corev1.Container {
	for i := range pod.Containers {
		if hasWord(&pod.Containers[i], morphKubelet) {
			return &pod.Containers[i]
		}
	}
	return nil
}

// hasWord reports whether a container's command line contains word, as an argument or inside a shell script.
func hasWord(container *corev1.Container, word string) bool {
	return slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(argument string) bool {
		return slices.Contains(strings.Fields(argument), word)
	})
}

// kubeletMaySet reports whether NodeRestriction lets a kubelet register with a label.
func kubeletMaySet(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	reserved := found && (strings.HasSuffix("."+prefix, ".kubernetes.io") || strings.HasSuffix("."+prefix, ".k8s.io"))
	return !reserved || kubeletapis.IsKubeletLabel(key)
}
