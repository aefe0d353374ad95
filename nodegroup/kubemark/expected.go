package kubemark

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/nodegroup"
)

// shape is the capacity and the labels that a controller's flags give its Node, in the flags' own syntax. It does not
// change when the group's configuration does.
type shape struct {
	resources, labels string
}

// shapeOf reads the shape from a hollow kubelet's command line.
func shapeOf(kubelet *corev1.Container) (s shape) {
	for _, word := range strings.Fields(strings.Join(slices.Concat(kubelet.Command, kubelet.Args), " ")) {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "--extended-resources":
			s.resources = strings.Clone(value)
		case "--node-labels":
			// Keep only the labels that affect quota. With the hostname, no two nodes would share a shape.
			all, _ := labels.ConvertSelectorToLabelsMap(value) // labels that do not parse name no tenant
			s.labels = labels.Set{
				nodegroup.TenantLabel:     all[nodegroup.TenantLabel],
				nodegroup.TenantKindLabel: all[nodegroup.TenantKindLabel],
				dra.DriverLabel:           all[dra.DriverLabel],
				dra.CountLabel:            all[dra.CountLabel],
			}.String()
		}
	}
	return s
}

// shapes caches one Node for each shape, which instances then share. The zero value is ready to use.
type shapes struct {
	mu    sync.Mutex
	known map[shapeInGroup]*corev1.Node
}

// shapeInGroup is the key of shapes. It includes the group, whose name is a label of the Node.
type shapeInGroup struct {
	shape
	group string
}

// expected returns the Node that a controller will register. It is nil if the flags do not say, which can happen
// with an adopted controller.
func (s *shapes) expected(c *controller) *corev1.Node {
	if c.shape.resources == "" || !c.fixedNodeName {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := shapeInGroup{c.shape, c.group}
	if s.known[key] == nil {
		if s.known == nil {
			s.known = map[shapeInGroup]*corev1.Node{}
		}
		s.known[key] = key.node()
	}
	return s.known[key]
}

// node builds a nameless Node of this shape and group. Quantities that do not parse are ignored.
func (s shapeInGroup) node() *corev1.Node {
	spec := nodegroup.Spec{Name: s.group, Resources: corev1.ResourceList{}}
	for pair := range strings.SplitSeq(s.resources, ",") {
		name, text, _ := strings.Cut(pair, "=")
		if size, err := resource.ParseQuantity(text); err == nil {
			spec.Resources[corev1.ResourceName(name)] = size
		}
	}
	spec.Labels, _ = labels.ConvertSelectorToLabelsMap(s.labels) // shapeOf has written them
	return spec.Template("")
}
