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
	// kueue and the other timelines below are keyed by kind and name, by namespace and name, or by UID.
	kueue           timelines[kueueSpec]
	schedulerQueues timelines[schedulerQueue]
	podGroups       timelines[podGroup]
	deviceClasses   timelines[deviceClass]
	claims          timelines[map[string]int64]
	requests        timelines[request]
	podTemplates    timelines[corev1.PodTemplateSpec]

	// lastChange is the latest time at which any object in a timeline may have changed. Versions of quotas that ended
	// up to prunedBefore have been dropped.
	lastChange, prunedBefore time.Time

	pods  map[types.UID]*pod
	nodes map[string]*node
	indexes
	// largestDaemons holds, by a DaemonSet's UID, the most that any of its pods has requested.
	largestDaemons map[string]amounts
	// contested holds the recent grants that checkRunaway remembers.
	contested []contestedGrant
	// ledgerGap is when the ledger's watch last resumed after it may have missed events.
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

// namespace holds what a cluster quota can select a namespace by.
type namespace struct{ labels, annotations map[string]string }

// pod is the latest version of a pod, with what the auditor has derived from its events.
type pod struct {
	*corev1.Pod
	*podShape
	// tally counts it once it is bound, and podGroup is the key of its PodGroup, if it names one.
	tally    *podTally
	podGroup string
	// isChanging is set while it is in indexes.changing.
	isChanging bool
	// bound is when it was seen on a node, and ended when it finished or was deleted. Each is zero until then.
	bound, ended time.Time
}

// podShape is what pods have in common if they differ only in their names and their nodes.
type podShape struct {
	requests amounts
	// tallies counts those that are bound, by the tenant of their nodes.
	tallies []*podTally
}

func shapeOf(object *corev1.Pod) *podShape { return &podShape{requests: requestsOf(object)} }

// node is one node of a group or of a tenant. A time is zero until that happens.
type node struct {
	name string
	// spec is its group as configured when the node was granted or first seen. It is nil if the group is unknown.
	spec   *nodegroup.Spec
	tenant nodegroup.Tenant
	// size is what its Node reports. It is empty until the Node has reported any resources.
	size amounts
	// hasTemplateSize is set if size equals the size of its group's template.
	hasTemplateSize bool

	// granted, registered and ready are when it reached each state. freed is when it stopped being charged.
	granted, registered, ready, freed time.Time
	// present is set while its Node exists, and judged once the check for its grant is scheduled or waived.
	present, judged bool
	// controllerFailed is set once its controller has reported a failure.
	controllerFailed bool
	// removed is when it stopped counting towards its group's target size.
	removed time.Time
	// isRecent is set while it is in indexes.recent, and isSteady while indexes.steadyNodes counts it.
	isRecent, isSteady bool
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

// forever is the end of the period of a version that is still current.
var forever = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// record adds a version of an object that changed at some time within a period. A nil value means that it is absent.
// The previous version and the new one both cover that period.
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

// during returns every value that an object may have had in a period. A nil entry means that it was absent.
func (t timelines[T]) during(key string, p period) (values []*T) {
	for _, v := range t[key] {
		if !v.from.After(p.to) && !v.to.Before(p.from) {
			values = append(values, v.value)
		}
	}
	return values
}

// constant returns an object's value if it existed unchanged throughout a period, and otherwise nil.
func (t timelines[T]) constant(key string, p period) *T {
	if values := t.during(key, p); len(values) == 1 {
		return values[0]
	}
	return nil
}
