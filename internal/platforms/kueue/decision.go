package kueue

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
)

// Decision says whether a workload is admitted and with which flavors, or else why it waits.
type Decision struct {
	// Queue is the ClusterQueue that has admitted the workload. It is nil if the workload waits.
	Queue *queues.Queue
	// Flavors holds the flavor of every resource that is charged. It is indexed like the workload's PodSets.
	Flavors []map[corev1.ResourceName]*queues.Flavor
	// Why explains why the workload waits. It is empty if the workload is admitted.
	Why string
	// IsMisconfigured is set if the workload's own labels or annotations are wrong, so that waiting will not help: they
	// name a LocalQueue or a WorkloadPriorityClass that does not exist, or the size of its pod group is not a number.
	// It is not set for a fault in a queue, such as a LocalQueue whose ClusterQueue does not exist.
	IsMisconfigured bool
	// MissingQuotas lists quota that the workload waits for. It need not list every cause.
	MissingQuotas []MissingQuota
}

// misconfiguredError marks an error in a workload's own labels or annotations.
type misconfiguredError struct{ error }

// notQueued returns the Decision for a workload that an error keeps out of the pending queues.
func notQueued(err error) Decision {
	return Decision{Why: err.Error(), IsMisconfigured: errors.As(err, &misconfiguredError{})}
}

// MissingQuota is a lack of quota that keeps a workload waiting. Any other workload with an equal MissingQuota must
// wait too until some quota is released, so callers can use it as a key to group pending workloads.
type MissingQuota struct {
	Queue *queues.Queue
	// Flavors names the flavors that match the workload, each followed by a space. None of them has Amount of Resource
	// available. All three fields are empty if the head of the queue blocks those behind it, as with StrictFIFO.
	Flavors  string
	Resource corev1.ResourceName
	Amount   int64
}
