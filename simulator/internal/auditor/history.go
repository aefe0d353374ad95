package auditor

import (
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/nodegroup"
)

// history is what the auditor has seen, and when.
type history struct {
	quotas     timelines[quota]
	namespaces timelines[namespace]
	daemonSets timelines[corev1.PodSpec]
	// These are by kind and name, or by namespace and name.
	kueue           timelines[kueueSpec]
	schedulerQueues timelines[schedulerQueue]
	podGroups       timelines[podGroup]
	deviceClasses   timelines[deviceClass]
	claims          timelines[map[string]int64]
	requests        timelines[request]
	podTemplates    timelines[corev1.PodTemplateSpec]

	pods  map[types.UID]*pod
	nodes map[string]*node
	indexes
	// largestDaemons holds the most that a pod of each DaemonSet has asked for.
	largestDaemons map[string]amounts
	contests       []contest
	// ledgerGap is when the ledger's watch last came back.
	ledgerGap time.Time
}

func newHistory() history {
	return history{
		quotas: timelines[quota]{}, namespaces: timelines[namespace]{}, daemonSets: timelines[corev1.PodSpec]{},
		kueue: timelines[kueueSpec]{}, deviceClasses: timelines[deviceClass]{},
		schedulerQueues: timelines[schedulerQueue]{}, podGroups: timelines[podGroup]{},
		claims: timelines[map[string]int64]{}, requests: timelines[request]{},
		podTemplates: timelines[corev1.PodTemplateSpec]{},
		pods:         map[types.UID]*pod{}, nodes: map[string]*node{}, largestDaemons: map[string]amounts{},
		indexes: newIndexes(),
	}
}

type namespace struct{ labels, annotations map[string]string }

type pod struct {
	*corev1.Pod
	requests amounts
	// queue is the ClusterQueue that has admitted it, if any.
	queue string
	// bound and ended are zero until that happens.
	bound, ended time.Time
}

// node is one node of a group or of a tenant. A time is zero until that happens.
type node struct {
	// spec is its group as that was when the node was granted or first seen. It may be nil.
	spec   *nodegroup.Spec
	tenant nodegroup.Tenant
	// size is empty until it has reported one.
	size amounts
	// isAsTemplate is set if that is its group's.
	isAsTemplate bool

	granted, registered, ready, freed time.Time
	present, judged                   bool
	// controllerFailed is set once its controller has reported a failure.
	controllerFailed bool
	// left is when it stopped counting towards its group's target size.
	left time.Time
}

func (n *node) isIn(group string) bool { return n.spec != nil && n.spec.Name == group }

// period is a stretch of time, both ends included.
type period struct{ from, to time.Time }

// version is what an object was for a period. A nil value means absent.
type version[T any] struct {
	period
	value *T
}

// timelines holds each object's versions. After a gap in a watch two overlap,
// since either may have been true.
type timelines[T any] map[string][]version[T]

var forever = time.Now().AddDate(100, 0, 0)

func (t timelines[T]) record(key string, value *T, changed period) {
	versions := t[key]
	if len(versions) == 0 && !changed.from.IsZero() {
		versions = []version[T]{{period: period{to: forever}}}
	}
	if last := len(versions) - 1; last >= 0 {
		if reflect.DeepEqual(versions[last].value, value) {
			return
		}
		versions[last].to = changed.to
	}
	t[key] = append(versions, version[T]{period{changed.from, forever}, value})
}

// during returns all that an object may have been in a period, nil for absent.
func (t timelines[T]) during(key string, p period) (values []*T) {
	for _, v := range t[key] {
		if !v.from.After(p.to) && !v.to.Before(p.from) {
			values = append(values, v.value)
		}
	}
	return values
}

// constant returns nil unless an object was there, and the same, throughout a period.
func (t timelines[T]) constant(key string, p period) *T {
	if values := t.during(key, p); len(values) == 1 {
		return values[0]
	}
	return nil
}

// lastChange is the latest time at which any object may have changed.
func (t timelines[T]) lastChange() (last time.Time) {
	for _, versions := range t {
		for _, v := range versions {
			for _, at := range []time.Time{v.from, v.to} {
				if at.After(last) && at.Before(forever) {
					last = at
				}
			}
		}
	}
	return last
}
