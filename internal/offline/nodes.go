package offline

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/nodepools"
	"github.com/quotamark/quotamark/internal/platforms/proportional"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

const maxNodes = 200_000

// nodeSet is the Nodes of the files, each in the group that it belongs to.
type nodeSet struct {
	specs []*nodegroup.Spec
	all   []*corev1.Node
	// instances is by the name of the group.
	instances map[string][]nodegroup.Instance
	// ungrouped names the worker nodes that are in no group.
	ungrouped sets.Set[string]
	// size is the cluster's size as a proportional autoscaler counts it.
	size proportional.Size
}

func newNodeSet(specs []*nodegroup.Spec) *nodeSet {
	return &nodeSet{specs: specs, instances: map[string][]nodegroup.Instance{}, ungrouped: sets.New[string]()}
}

// add puts a Node into the group that its label names, or else into the one that is named after its pool.
func (n *nodeSet) add(o *manifest.Object, node *corev1.Node) error {
	if len(n.all) >= maxNodes {
		return o.Errorf("", "more than %d nodes, which is the limit", maxNodes)
	}
	n.size.Add(node)
	if node.Labels[nodegroup.GroupLabel] == "" {
		if group := groupOfPool(n.specs, node); group != "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, nodegroup.GroupLabel, group)
		} else if nodepools.IsWorker(node) {
			n.ungrouped.Insert(node.Name)
		}
	}
	// These are large in a dump, and nothing reads them.
	node.Annotations, node.Status.Images = nil, nil
	if len(node.Status.Allocatable) == 0 {
		node.Status.Allocatable = node.Status.Capacity
	}
	n.all = append(n.all, node)
	group := node.Labels[nodegroup.GroupLabel]
	n.instances[group] = append(n.instances[group], nodegroup.InstanceOf(node))
	return nil
}

// groupOfPool returns the name of the group that stands for a node's pool, or "". Where a pool is split into
// several groups, as by zone, it picks the one whose labels suit the node best.
func groupOfPool(specs []*nodegroup.Spec, node *corev1.Node) (name string) {
	pool := nodepools.Of(node)
	if pool == "" {
		return ""
	}
	best := math.MinInt
	for _, spec := range specs {
		isPartOfPool := nodepools.FromLabels(spec.Labels) == pool ||
			(strings.HasPrefix(spec.Name, pool+"-") && hasCommonLabel(spec.Labels, node.Labels))
		if spec.Name != pool && (!isPartOfPool || labels.Conflicts(spec.Labels, node.Labels)) {
			continue
		}
		if score := labelScore(spec.Labels, node.Labels); score > best || (score == best && spec.Name == pool) {
			name, best = spec.Name, score
		}
	}
	return name
}

// hasCommonLabel reports whether a node has at least one of a group's labels.
func hasCommonLabel(groupLabels, nodeLabels map[string]string) bool {
	for key, value := range groupLabels {
		if own, found := nodeLabels[key]; found && own == value {
			return true
		}
	}
	return false
}

// labelScore counts a group's labels that a node has. One that the node lacks outweighs all that it has.
func labelScore(groupLabels, nodeLabels map[string]string) (score int) {
	for key, value := range groupLabels {
		if own, found := nodeLabels[key]; found && own == value {
			score++
		} else {
			score -= len(nodeLabels)
		}
	}
	return score
}

// groups returns each configured group with its nodes.
func (n *nodeSet) groups() (groups []quotaguard.Group) {
	for _, spec := range n.specs {
		groups = append(groups, quotaguard.Group{Spec: spec, Instances: n.instances[spec.Name]})
	}
	return groups
}

func (n *nodeSet) checkUngrouped(report *Diagnostics) {
	if len(n.ungrouped) > 0 {
		report.notef("these worker nodes are in no group, so their free room is not counted: %s; "+
			"name a group after their pool, or label them %s", firstAndCount(n.ungrouped), nodegroup.GroupLabel)
	}
}
