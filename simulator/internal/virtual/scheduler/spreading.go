package scheduler

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// This file scores nodes as kube-scheduler's default topology spread constraints do. They make the pods of one
// ReplicaSet, StatefulSet or ReplicationController prefer other nodes and other zones than their siblings'.

const (
	// The maxSkew of the two default constraints.
	hostnameSkew, zoneSkew = 3, 5
	// maxSpreadNodes is the most nodes that kube-scheduler is sure to score. With more it takes a sample, and the
	// virtual engine does not spread.
	maxSpreadNodes = 100
)

// siblings counts the bound pods of one controller.
type siblings struct {
	total  int
	byNode map[*state.Node]int
	byZone map[string]int
}

// spreadingControllerOf returns the controller whose pods a pod is spread among, or "" if there is none.
func spreadingControllerOf(p *state.Pod) types.UID {
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil || len(p.Spec.TopologySpreadConstraints) > 0 {
		return ""
	}
	switch owner.Kind {
	case "ReplicaSet", "StatefulSet", "ReplicationController":
		return owner.UID
	}
	return ""
}

// countSibling follows a pod that has come to its node or, with a delta of -1, has left it.
func (s *Scheduler) countSibling(p *state.Pod, delta int) {
	controller := spreadingControllerOf(p)
	if controller == "" {
		return
	}
	counts := s.siblings[controller]
	if counts == nil {
		counts = &siblings{byNode: map[*state.Node]int{}, byZone: map[string]int{}}
		s.siblings[controller] = counts
	}
	counts.total += delta
	counts.byNode[p.Node] += delta
	counts.byZone[zoneOf(p.Node)] += delta
	if counts.byNode[p.Node] == 0 {
		delete(counts.byNode, p.Node)
	}
	if counts.total == 0 {
		delete(s.siblings, controller)
	}
}

func zoneOf(n *state.Node) string { return n.Group.Template.Labels[corev1.LabelTopologyZone] }

// withSpreadScores returns a candidate for each node, with PodTopologySpread's score added. It returns the candidates
// as they are if the pod is not spread.
func (s *Scheduler) withSpreadScores(p *state.Pod, candidates []candidate) []candidate {
	controller, weight := spreadingControllerOf(p), p.Class.Profile.Scoring.SpreadWeight()
	if controller == "" || weight == 0 || len(candidates) == 0 || countNodes(candidates) > maxSpreadNodes {
		return candidates
	}
	singles, zones := splitCandidates(candidates), sets.New[string]()
	for _, c := range singles {
		zones.Insert(zoneOf(c.nodes[0].Node))
	}
	// A sibling weighs more where there are more places to choose from.
	crowding := func(count, places, skew int) float64 {
		return float64(count)*math.Log(float64(places+2)) + float64(skew-1)
	}
	counts := ptr.Deref(s.siblings[controller], siblings{})
	raw := make([]int64, len(singles))
	for i, c := range singles {
		n := c.nodes[0].Node
		score := crowding(counts.byNode[n], len(singles), hostnameSkew)
		if zone := zoneOf(n); zone != "" {
			score += crowding(counts.byZone[zone], len(zones), zoneSkew)
		}
		raw[i] = int64(math.Round(score))
	}
	lowest, highest := slices.Min(raw), slices.Max(raw)
	for i := range singles {
		singles[i].score += weight * (100 * (highest + lowest - raw[i]) / highest)
	}
	return singles
}
