package workload

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const (
	// groupExclusiveAnnotation names the node label of which each group gets a value to itself.
	groupExclusiveAnnotation = "leaderworkerset.sigs.k8s.io/exclusive-topology"
	groupKeyLabel            = "leaderworkerset.sigs.k8s.io/group-key"
)

// leaderWorkerSetSpec holds the fields of a LeaderWorkerSet that determine its pods.
type leaderWorkerSetSpec struct {
	Replicas *int `json:"replicas"`
	Group    struct {
		Size   *int                           `json:"size"`
		Leader *corev1.PodTemplateSpec        `json:"leaderTemplate"`
		Worker corev1.PodTemplateSpec         `json:"workerTemplate"`
		Claims []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	} `json:"leaderWorkerTemplate"`
}

// fill adds two pod sets for each group, its leader and its workers, which a queue admits together. A leader with no
// template of its own uses the workers'.
func (s leaderWorkerSetSpec) fill(w *Workload) error {
	const field = "spec.leaderWorkerTemplate"
	groups := ptr.Deref(s.Replicas, 1)
	size := ptr.Deref(s.Group.Size, 1)
	switch {
	case groups < 0:
		return &FieldError{"spec.replicas", "must be 0 or more"}
	case size < 1:
		return &FieldError{field + ".size", "must be at least 1, since it counts the leader"}
	}
	leader := ptr.Deref(s.Group.Leader, s.Group.Worker)
	for index := range groups {
		group := fmt.Sprintf("%s-%d", w.Name, index)
		groupLabels := labels.Set{
			"leaderworkerset.sigs.k8s.io/name": w.Name, "leaderworkerset.sigs.k8s.io/group-index": strconv.Itoa(index),
		}
		placement := exclusivePlacement{
			topologyKey: w.Annotations[groupExclusiveAnnotation],
			keyLabel:    groupKeyLabel,
			key:         groupKey(w.Namespace, group),
		}
		for _, set := range []PodSet{
			{Name: group + "-leader", Count: 1, Template: withLabels(leader, groupLabels)},
			{Name: group, Count: size - 1, Template: withLabels(s.Group.Worker, groupLabels)},
		} {
			set.Template = placement.applyTo(set.Template)
			set.Claims = s.Group.Claims
			set.podGroup = group
			if err := w.addPodSet(field, set); err != nil {
				return err
			}
		}
	}
	return nil
}
