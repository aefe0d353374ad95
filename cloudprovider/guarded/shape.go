package guarded

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
)

// shape is what is known of a group's node from one source: its template, or its real nodes.
type shape struct {
	// node has only labels, taints and resources. It is nil if the source has nothing.
	node *corev1.Node
	// largest is the most of each resource that any node of the source has.
	largest corev1.ResourceList
	// slices are those of the node with the most devices.
	slices []*resourceapi.ResourceSlice
	// zones lists the zones of the real nodes.
	zones []string
}

// shapeOf copies what matters of a node, since a provider may go on to change the template that it has returned.
func shapeOf(node *corev1.Node, published []*resourceapi.ResourceSlice) shape {
	if node == nil {
		return shape{}
	}
	copied := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(node.Labels)}}
	delete(copied.Labels, corev1.LabelHostname)
	copied.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Key == caoptions.ToBeDeletedTaint || taint.Key == caoptions.CandidateTaint
	})
	copied.Status.Capacity = node.Status.Capacity.DeepCopy()
	// A template may give only its capacity.
	copied.Status.Allocatable = overlay(node.Status.Capacity, node.Status.Allocatable)
	s := shape{node: copied, largest: copied.Status.Allocatable}
	for _, slice := range published {
		s.slices = append(s.slices, slice.DeepCopy())
	}
	return s
}

// overlay returns base with each resource replaced by its size in top, unless that is zero.
func overlay(base, top corev1.ResourceList) corev1.ResourceList {
	result := corev1.ResourceList{}
	maps.Copy(result, base)
	maps.Copy(result, quotav1.RemoveZeros(top))
	return result
}

// shapeOfNodes describes a group's Ready nodes that are not cordoned. It is charged as the largest of them. It has the
// labels of at least half of them and the taints of all, so that one odd node does not keep pods from the group.
func shapeOfNodes(nodes []*corev1.Node, slicesOf map[string][]*resourceapi.ResourceSlice) shape {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		return node.Spec.Unschedulable || placement.ReadyCondition(node).Status != corev1.ConditionTrue
	})
	if len(nodes) == 0 {
		return shape{}
	}
	s := shapeOf(nodes[0], nil)
	s.largest = s.largest.DeepCopy()
	s.node.Labels = commonLabels(nodes)
	zones := sets.New[string]()
	for _, node := range nodes {
		for name, size := range node.Status.Allocatable {
			if size.Cmp(s.largest[name]) > 0 {
				s.largest[name] = size
			}
		}
		s.slices = moreDevices(s.slices, slicesOf[node.Name])
		s.node.Spec.Taints = slices.DeleteFunc(s.node.Spec.Taints, func(taint corev1.Taint) bool {
			isSame := func(other corev1.Taint) bool { return other.MatchTaint(&taint) }
			return !slices.ContainsFunc(node.Spec.Taints, isSame)
		})
		zones.Insert(node.Labels[corev1.LabelTopologyZone])
	}
	s.zones = sets.List(zones.Delete(""))
	return s
}

// commonLabels returns each label that at least half of the nodes have, with its most frequent value.
func commonLabels(nodes []*corev1.Node) map[string]string {
	type label struct{ key, value string }
	byKey, byValue := map[string]int{}, map[label]int{}
	common := map[string]string{}
	for _, node := range nodes {
		for key, value := range node.Labels {
			byKey[key]++
			byValue[label{key, value}]++
			if best, isSet := common[key]; !isSet || byValue[label{key, value}] > byValue[label{key, best}] {
				common[key] = value
			}
		}
	}
	maps.DeleteFunc(common, func(key, _ string) bool { return 2*byKey[key] < len(nodes) })
	delete(common, corev1.LabelHostname)
	return common
}

// moreDevices returns the list of slices that has more devices, or a if they have as many.
func moreDevices(a, b []*resourceapi.ResourceSlice) []*resourceapi.ResourceSlice {
	count := func(published []*resourceapi.ResourceSlice) (devices int) {
		for _, slice := range published {
			devices += len(slice.Spec.Devices)
		}
		return devices
	}
	if count(b) > count(a) {
		return b
	}
	return a
}

// merge combines a template with real nodes. A new node is expected to look like the real ones, as cluster-autoscaler
// expects, and is charged as the larger of the two.
func merge(template, sample shape) shape {
	merged := shape{
		node: cmp.Or(sample.node, template.node), largest: quotav1.Max(template.largest, sample.largest),
		slices: moreDevices(sample.slices, template.slices), zones: sample.zones,
	}
	if template.node == nil || sample.node == nil {
		return merged
	}
	merged.node = sample.node.DeepCopy()
	// A node does not advertise its GPUs until the device plugin runs.
	merged.node.Status.Allocatable = overlay(template.node.Status.Allocatable, sample.node.Status.Allocatable)
	for key, value := range template.node.Labels {
		if _, isSet := sample.node.Labels[key]; !isSet {
			metav1.SetMetaDataLabel(&merged.node.ObjectMeta, key, value)
		}
	}
	return merged
}

// nodeInTurn returns the node in one of the group's zones, which changes with turn. Cluster-autoscaler takes any node
// of a group as its template, so it may ask for nodes for the pods of each zone.
func (s *shape) nodeInTurn(turn int) *corev1.Node {
	if len(s.zones) < 2 {
		return s.node
	}
	node := s.node.DeepCopy()
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelTopologyZone, s.zones[turn%len(s.zones)])
	return node
}
