// Package kueue reads Kueue's queues, and plays its admission.
package kueue

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/resources"
)

// Group is Kueue's API group.
const Group = "kueue.x-k8s.io"

// The kinds.
var (
	ClusterQueueKind  = kind("ClusterQueue", "clusterqueues", false)
	CohortKind        = kind("Cohort", "cohorts", false)
	FlavorKind        = kind("ResourceFlavor", "resourceflavors", false)
	LocalQueueKind    = kind("LocalQueue", "localqueues", true)
	PriorityClassKind = kind("WorkloadPriorityClass", "workloadpriorityclasses", false)
)

func kind(name, plural string, namespaced bool) platforms.Kind {
	versions := []string{"v1beta2", "v1beta1"}
	return platforms.Kind{Group: Group, Name: name, Plural: plural, Versions: versions, Namespaced: namespaced}
}

// ClusterQueue has the fields of both v1beta1 and v1beta2.
type ClusterQueue struct {
	platforms.Object
	Spec struct {
		CohortName        string                `json:"cohortName"`
		Cohort            string                `json:"cohort"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
		ResourceGroups    []ResourceGroup       `json:"resourceGroups"`
		QueueingStrategy  string                `json:"queueingStrategy"`
		StopPolicy        string                `json:"stopPolicy"`
		FlavorFungibility struct {
			WhenCanBorrow  string `json:"whenCanBorrow"`
			WhenCanPreempt string `json:"whenCanPreempt"`
			Preference     string `json:"preference"`
		} `json:"flavorFungibility"`
		Preemption struct {
			WithinClusterQueue  string          `json:"withinClusterQueue"`
			ReclaimWithinCohort string          `json:"reclaimWithinCohort"`
			BorrowWithinCohort  json.RawMessage `json:"borrowWithinCohort"`
		} `json:"preemption"`

		FairSharing               *json.RawMessage `json:"fairSharing"`
		AdmissionScope            *json.RawMessage `json:"admissionScope"`
		AdmissionChecks           []string         `json:"admissionChecks"`
		AdmissionChecksStrategy   *json.RawMessage `json:"admissionChecksStrategy"`
		ConcurrentAdmissionPolicy *json.RawMessage `json:"concurrentAdmissionPolicy"`
	} `json:"spec"`
}

// ResourceGroup is the quota of some resources, in each of their flavors.
type ResourceGroup struct {
	CoveredResources []corev1.ResourceName `json:"coveredResources"`
	Flavors          []struct {
		Name      string          `json:"name"`
		Resources []ResourceQuota `json:"resources"`
	} `json:"flavors"`
}

// ResourceQuota is the quota of one resource in one flavor.
type ResourceQuota struct {
	Name           corev1.ResourceName `json:"name"`
	NominalQuota   resources.Text      `json:"nominalQuota"`
	BorrowingLimit *resources.Text     `json:"borrowingLimit"`
	LendingLimit   *resources.Text     `json:"lendingLimit"`
}

// Cohort is optional. A name that has none stands for one with no quota and no parent.
type Cohort struct {
	platforms.Object
	Spec struct {
		ParentName     string           `json:"parentName"`
		ResourceGroups []ResourceGroup  `json:"resourceGroups"`
		FairSharing    *json.RawMessage `json:"fairSharing"`
	} `json:"spec"`
}

// LocalQueue leads a namespace's workloads to a ClusterQueue.
type LocalQueue struct {
	platforms.Object
	Spec struct {
		ClusterQueue string           `json:"clusterQueue"`
		StopPolicy   string           `json:"stopPolicy"`
		FairSharing  *json.RawMessage `json:"fairSharing"`
	} `json:"spec"`
}

// ResourceFlavor is a kind of node.
type ResourceFlavor struct {
	platforms.Object
	Spec struct {
		NodeLabels   map[string]string   `json:"nodeLabels"`
		NodeTaints   []corev1.Taint      `json:"nodeTaints"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
		TopologyName string              `json:"topologyName"`
	} `json:"spec"`
}

// WorkloadPriorityClass orders the workloads that name it.
type WorkloadPriorityClass struct {
	platforms.Object
	Value       int32  `json:"value"`
	Description string `json:"description"`
}

// Objects is all of a cluster's, each kind sorted by name.
type Objects struct {
	ClusterQueues   []*ClusterQueue
	Cohorts         []*Cohort
	LocalQueues     []*LocalQueue
	Flavors         []*ResourceFlavor
	PriorityClasses []*WorkloadPriorityClass
}

// Collect picks Kueue's out of any objects.
func Collect(objects []metav1.Object) *Objects {
	return &Objects{
		ClusterQueues:   platforms.OfType[*ClusterQueue](objects),
		Cohorts:         platforms.OfType[*Cohort](objects),
		LocalQueues:     platforms.OfType[*LocalQueue](objects),
		Flavors:         platforms.OfType[*ResourceFlavor](objects),
		PriorityClasses: platforms.OfType[*WorkloadPriorityClass](objects),
	}
}
