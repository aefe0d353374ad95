// Package kueue reads Kueue's objects into a queues.Set, and simulates how Kueue admits workloads to those queues.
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

// The kinds of Kueue's objects that are read.
var (
	ClusterQueueKind  = kind("ClusterQueue", "clusterqueues", false)
	CohortKind        = kind("Cohort", "cohorts", false)
	FlavorKind        = kind("ResourceFlavor", "resourceflavors", false)
	LocalQueueKind    = kind("LocalQueue", "localqueues", true)
	PriorityClassKind = kind("WorkloadPriorityClass", "workloadpriorityclasses", false)
	// WorkloadKind is read only from a real Kueue.
	WorkloadKind = kind("Workload", "workloads", true)
)

func kind(name, plural string, namespaced bool) platforms.Kind {
	versions := []string{"v1beta2", "v1beta1"}
	return platforms.Kind{Group: Group, Name: name, Plural: plural, Versions: versions, Namespaced: namespaced}
}

// ClusterQueue is a pool of quota that workloads are admitted to. It has the fields of both v1beta1 and v1beta2.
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
			WithinClusterQueue  string `json:"withinClusterQueue"`
			ReclaimWithinCohort string `json:"reclaimWithinCohort"`
			BorrowWithinCohort  struct {
				Policy               string `json:"policy"`
				MaxPriorityThreshold *int32 `json:"maxPriorityThreshold"`
			} `json:"borrowWithinCohort"`
		} `json:"preemption"`
		FairSharing FairSharing `json:"fairSharing"`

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

// Cohort is a group of ClusterQueues and other Cohorts that borrow from each other. The object is optional: a cohort
// that is only named has no quota and no parent.
type Cohort struct {
	platforms.Object
	Spec struct {
		ParentName     string          `json:"parentName"`
		ResourceGroups []ResourceGroup `json:"resourceGroups"`
		FairSharing    FairSharing     `json:"fairSharing"`
	} `json:"spec"`
}

// FairSharing holds a queue's or a cohort's weight. One of twice the weight may borrow twice as much.
type FairSharing struct {
	Weight *resources.Text `json:"weight"`
}

// LocalQueue routes a namespace's workloads to a ClusterQueue.
type LocalQueue struct {
	platforms.Object
	Spec struct {
		ClusterQueue string           `json:"clusterQueue"`
		StopPolicy   string           `json:"stopPolicy"`
		FairSharing  *json.RawMessage `json:"fairSharing"`
	} `json:"spec"`
}

// ResourceFlavor describes a kind of node, by its labels and taints.
type ResourceFlavor struct {
	platforms.Object
	Spec struct {
		NodeLabels   map[string]string   `json:"nodeLabels"`
		NodeTaints   []corev1.Taint      `json:"nodeTaints"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
		TopologyName string              `json:"topologyName"`
	} `json:"spec"`
}

// WorkloadPriorityClass gives the workloads that name it a priority in the queue order.
type WorkloadPriorityClass struct {
	platforms.Object
	Value       int32  `json:"value"`
	Description string `json:"description"`
}

// Objects holds all of a cluster's Kueue objects, each kind sorted by namespace and name.
type Objects struct {
	ClusterQueues   []*ClusterQueue
	Cohorts         []*Cohort
	LocalQueues     []*LocalQueue
	Flavors         []*ResourceFlavor
	PriorityClasses []*WorkloadPriorityClass
	// Configuration is the last one among the objects, or else the default. Collect always sets it.
	Configuration *Configuration
}

// Collect picks Kueue's objects out of a list of any kinds.
func Collect(objects []metav1.Object) *Objects {
	return &Objects{
		ClusterQueues:   platforms.OfType[*ClusterQueue](objects),
		Cohorts:         platforms.OfType[*Cohort](objects),
		LocalQueues:     platforms.OfType[*LocalQueue](objects),
		Flavors:         platforms.OfType[*ResourceFlavor](objects),
		PriorityClasses: platforms.OfType[*WorkloadPriorityClass](objects),
		Configuration:   lastConfiguration(objects),
	}
}
