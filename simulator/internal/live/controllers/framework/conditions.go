package framework

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions that Kubeflow's kinds go through.
const (
	Created         = "Created"
	DeploymentReady = "DeploymentReady"
	Running         = "Running"
	Succeeded       = "Succeeded"
	Failed          = "Failed"
)

// Conditions is a status's list of conditions. Kubeflow shows the last as the state.
type Conditions []metav1.Condition

// Set makes a condition true.
func (c *Conditions) Set(kind, message string) {
	if kind == Succeeded || kind == Failed {
		c.put(Running, metav1.ConditionFalse, message)
	}
	c.put(kind, metav1.ConditionTrue, message)
}

func (c *Conditions) put(kind string, status metav1.ConditionStatus, message string) {
	condition := metav1.Condition{Type: kind, Status: status, Reason: kind, Message: message}
	meta.SetStatusCondition((*[]metav1.Condition)(c), condition)
}

// Has reports whether any of the conditions is true.
func (c Conditions) Has(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return meta.IsStatusConditionTrue(c, kind) })
}

// Ended reports whether the object has succeeded or failed.
func (c Conditions) Ended() bool { return c.Has(Succeeded, Failed) }

// Outcome is Succeeded, Failed or else Running.
func (c Conditions) Outcome() string {
	for _, outcome := range []string{Succeeded, Failed} {
		if c.Has(outcome) {
			return outcome
		}
	}
	return Running
}
