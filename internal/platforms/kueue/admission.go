package kueue

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
)

// Admission is what Kueue knows of a cluster apart from its workloads. It turns jobs and pods into workloads, and
// routes them to their queues. A Scheduler decides on them.
type Admission struct {
	objects       *Objects
	set           *queues.Set
	clusterQueues map[string]*ClusterQueue
	localQueues   map[types.NamespacedName]*LocalQueue
	priorities    map[string]int32
	namespaces    map[string]labels.Set
	devices       *dra.Index
	// needs caches the results of needsOf.
	needs map[namespacedTemplate]*podNeeds
}

// NewAdmission returns the Admission for a cluster's objects. set must be the one that objects.Build has filled.
func NewAdmission(objects *Objects, set *queues.Set, namespaces []*corev1.Namespace, devices dra.Objects) *Admission {
	a := &Admission{
		objects:       objects,
		set:           set,
		devices:       dra.NewIndex(devices, nil),
		clusterQueues: map[string]*ClusterQueue{},
		localQueues:   map[types.NamespacedName]*LocalQueue{},
		priorities:    map[string]int32{},
		namespaces:    map[string]labels.Set{},
	}
	for _, q := range objects.ClusterQueues {
		a.clusterQueues[q.Name] = q
	}
	for _, q := range objects.LocalQueues {
		a.localQueues[types.NamespacedName{Namespace: q.Namespace, Name: q.Name}] = q
	}
	for _, class := range objects.PriorityClasses {
		a.priorities[class.Name] = class.Value
	}
	for _, ns := range namespaces {
		a.namespaces[ns.Name] = ns.Labels
	}
	return a
}

// LocalQueueOf returns the LocalQueue that an object with these labels is submitted to: the one that they name, or else
// the namespace's default queue. It returns "" if there is neither, or if Kueue leaves the namespace alone.
func (a *Admission) LocalQueueOf(namespace string, objectLabels map[string]string) string {
	if !a.managesNamespace(namespace) {
		return ""
	}
	named := objectLabels[queues.QueueLabel]
	if named == "" && a.localQueues[types.NamespacedName{Namespace: namespace, Name: queues.DefaultQueue}] != nil {
		return queues.DefaultQueue
	}
	return named
}

// Manages reports whether Kueue holds back an object with these labels until it has admitted it.
func (a *Admission) Manages(namespace string, objectLabels map[string]string) bool {
	return a.LocalQueueOf(namespace, objectLabels) != "" ||
		(a.objects.Configuration.ManageJobsWithoutQueueName && a.managesNamespace(namespace))
}

func (a *Admission) managesNamespace(name string) bool {
	namespaceLabels := a.namespaces[name]
	if !namespaceLabels.Has(corev1.LabelMetadataName) {
		namespaceLabels = labels.Merge(namespaceLabels, labels.Set{corev1.LabelMetadataName: name})
	}
	return a.objects.Configuration.ManagesNamespace(namespaceLabels)
}

// PriorityOf returns the value of the WorkloadPriorityClass that an object's labels name, or else the priority of its
// pods. It fails if the class does not exist.
func (a *Admission) PriorityOf(objectLabels map[string]string, pod *corev1.PodSpec) (int32, error) {
	name := objectLabels[PriorityClassLabel]
	if name == "" {
		return ptr.Deref(pod.Priority, 0), nil
	}
	priority, found := a.priorities[name]
	if !found {
		err := fmt.Errorf("metadata.labels[%s]: WorkloadPriorityClass %q does not exist", PriorityClassLabel, name)
		return 0, misconfiguredError{err}
	}
	return priority, nil
}

// QueueOf returns the ClusterQueue that a workload's LocalQueue routes to. It fails if either does not exist, or if the
// LocalQueue cannot be read.
func (a *Admission) QueueOf(w *Workload) (*queues.Queue, error) {
	local := a.localQueues[types.NamespacedName{Namespace: w.Namespace, Name: w.LocalQueue}]
	if w.LocalQueue == "" {
		const format = "metadata.labels[%s]: is missing, and Kueue manages jobs without a queue name"
		return nil, misconfiguredError{fmt.Errorf(format, queues.QueueLabel)}
	}
	if local == nil {
		err := fmt.Errorf("metadata.labels[%s]: LocalQueue %s/%s does not exist",
			queues.QueueLabel, w.Namespace, w.LocalQueue)
		return nil, misconfiguredError{err}
	}
	q := a.set.Get(queues.Name{Kind: queues.LocalQueue, Namespace: w.Namespace, Name: w.LocalQueue})
	if q == nil {
		return nil, cmp.Or(local.Err,
			local.Errorf("spec.clusterQueue: ClusterQueue %q does not exist", local.Spec.ClusterQueue))
	}
	return q, nil
}

// checkAccepts returns an error if a ClusterQueue cannot admit a workload whatever its usage: the queue is inactive, it
// or the LocalQueue is stopped, or it does not select the workload's namespace.
func (a *Admission) checkAccepts(w *Workload, q *queues.Queue) error {
	local := a.localQueues[types.NamespacedName{Namespace: w.Namespace, Name: w.LocalQueue}]
	cluster := a.clusterQueues[q.Object.Name]
	switch {
	case q.Err != nil:
		return q.Err
	case isStopped(local.Spec.StopPolicy):
		return local.Errorf("spec.stopPolicy is %s", local.Spec.StopPolicy)
	case isStopped(cluster.Spec.StopPolicy):
		return cluster.Errorf("spec.stopPolicy is %s", cluster.Spec.StopPolicy)
	case q.Namespaces == nil || !q.Namespaces.Matches(a.namespaces[w.Namespace]):
		return cluster.Errorf("spec.namespaceSelector does not select namespace %s", w.Namespace)
	}
	return nil
}

// isStopped reports whether a stop policy, Hold or HoldAndDrain, keeps a queue from admitting. A LocalQueue's policy is
// not validated, so any other value that starts with Hold stops it too.
func isStopped(stopPolicy string) bool { return strings.HasPrefix(stopPolicy, stopPolicyHold) }

// misconfiguredError marks an error in a workload's own labels or annotations.
type misconfiguredError struct{ error }
