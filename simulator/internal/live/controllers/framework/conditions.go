package framework

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The condition types of Kubeflow's kinds. Running, Succeeded and Failed also serve as the outcome of any job.
const (
	Created         = "Created"
	DeploymentReady = "DeploymentReady"
	Running         = "Running"
	Succeeded       = "Succeeded"
	Failed          = "Failed"
)

// Conditions is a status's list of conditions. Kubeflow shows the last as the state.
type Conditions []metav1.Condition

// Set makes a condition true. Setting Succeeded or Failed also makes Running false.
func (c *Conditions) Set(conditionType, message string) {
	if conditionType == Succeeded || conditionType == Failed {
		c.put(Running, metav1.ConditionFalse, message)
	}
	c.put(conditionType, metav1.ConditionTrue, message)
}

// put adds or updates a condition, with its type as the reason.
func (c *Conditions) put(conditionType string, status metav1.ConditionStatus, message string) {
	condition := metav1.Condition{Type: conditionType, Status: status, Reason: conditionType, Message: message}
	meta.SetStatusCondition((*[]metav1.Condition)(c), condition)
}

// Has reports whether any of the conditions is true.
func (c Conditions) Has(conditionTypes ...string) bool {
	return slices.ContainsFunc(conditionTypes, func(conditionType string) bool {
		return meta.IsStatusConditionTrue(c, conditionType)
	})
}

// Ended reports whether the object has succeeded or failed.
func (c Conditions) Ended() bool { return c.Has(Succeeded, Failed) }

// Outcome returns Succeeded or Failed if that condition is true, and otherwise Running.
func (c Conditions) Outcome() string {
	for _, outcome := range []string{Succeeded, Failed} {
		if c.Has(outcome) {
			return outcome
		}
	}
	return Running
}
