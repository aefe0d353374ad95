package kueue

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// LiveWorkload holds the fields of a real Kueue's Workload that say what has become of its job.
type LiveWorkload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Active  *bool `json:"active"`
		PodSets []struct {
			Count int `json:"count"`
		} `json:"podSets"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// WhyQueued returns Kueue's message, and whether the workload still waits for quota.
func (w *LiveWorkload) WhyQueued() (message string, isQueued bool) {
	reserved := ptr.Deref(meta.FindStatusCondition(w.Status.Conditions, "QuotaReserved"), metav1.Condition{})
	isOver := !ptr.Deref(w.Spec.Active, true) || meta.IsStatusConditionTrue(w.Status.Conditions, "Finished")
	return reserved.Message, reserved.Status != metav1.ConditionTrue && !isOver
}

// Pods counts the pods of all its pod sets.
func (w *LiveWorkload) Pods() (count int) {
	for _, set := range w.Spec.PodSets {
		count += set.Count
	}
	return count
}
