package plan

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/nodepools"
	"github.com/quotamark/quotamark/nodegroup"
)

const maxNodes = 200_000

func (w *world) addNode(o *manifest.Object, node *corev1.Node) error {
	if len(w.snapshot.Nodes) >= maxNodes {
		return o.Errorf("", "more than %d nodes, which is the limit", maxNodes)
	}
	w.size.Add(node)
	if node.Labels[nodegroup.GroupLabel] == "" {
		if group := w.groupOf(node); group != "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, nodegroup.GroupLabel, group)
		} else if nodepools.IsWorker(node) {
			w.ungrouped = append(w.ungrouped, node.Name)
		}
	}
	node.Annotations, node.Status.Images = nil, nil
	if len(node.Status.Allocatable) == 0 {
		node.Status.Allocatable = node.Status.Capacity
	}
	w.snapshot.Nodes = append(w.snapshot.Nodes, node)
	group := node.Labels[nodegroup.GroupLabel]
	w.instances[group] = append(w.instances[group], nodegroup.InstanceOf(node))
	return nil
}

// groupOf finds the group that is named after a node's pool. Where a pool is
// split, as by zone, that is the part whose labels suit the node best.
func (w *world) groupOf(node *corev1.Node) (name string) {
	pool, best := nodepools.Of(node), math.MinInt
	for i := 0; pool != "" && i < len(w.specs); i++ {
		spec, score := w.specs[i], 0
		isPart := nodepools.Named(spec.Labels) == pool || (strings.HasPrefix(spec.Name, pool+"-") && len(spec.Labels) > 0)
		if spec.Name != pool && (!isPart || labels.Conflicts(spec.Labels, node.Labels)) {
			continue
		}
		for key, value := range spec.Labels {
			if own, found := node.Labels[key]; found && own == value {
				score++
			} else {
				score -= len(node.Labels)
			}
		}
		if score > best || (score == best && spec.Name == pool) {
			name, best = spec.Name, score
		}
	}
	return name
}

func (w *world) checkUngrouped() {
	if len(w.ungrouped) > 0 {
		w.notef("these worker nodes are in no group, so their free room is not counted: %s; "+
			"name a group after their pool, or label them %s", firstOf(sets.New(w.ungrouped...)), nodegroup.GroupLabel)
	}
}
