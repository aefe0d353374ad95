// Package controllers simulates the workload controllers in the virtual engine: those of Deployments and the like,
// Jobs, CronJobs, DaemonSets and the custom kinds. It also ends each pod when its run time is over.
package controllers

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/kueuemanager"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Config is what a Manager needs.
type Config struct {
	State    *state.State
	Timeline *timeline.Timeline
	Quotas   *quota.Tracker
	Queues   *kueuemanager.Manager
	Gangs    GangScheduler
	// Record takes the events about jobs, and warnings.
	Record func(recorder.Event)
	// RunTime is how long a Job's pod runs if it does not say. With nil, such a pod never ends.
	RunTime *metav1.Duration
	// BackOff makes a workload of a manifest retry a refused pod on its controller's backoff, and not at once.
	BackOff bool
	// CustomPodsKeepNodes is set if the autoscaler does not evict the pods of custom controllers.
	CustomPodsKeepNodes bool
	// LabelJobPods gives a Job's pods the labels that name it. No two Jobs then share a template, so this is
	// worth turning off if nothing selects on those labels.
	LabelJobPods bool
	// MaxPods is the most pods that may exist at once.
	MaxPods int
	// Exhaustive tries to create every missing pod in each pass. Tests hold the shortcuts to its answers.
	Exhaustive bool
}

// Manager keeps every workload's pods as the workload wants them.
type Manager struct {
	config   Config
	state    *state.State
	timeline *timeline.Timeline

	// owners holds the workloads that have not ended, and those that a step has applied.
	owners    map[Key]*owner
	pods      map[*state.Pod]*ownedPod
	templates map[templateKey]*state.Template
	scalers   scaling.Set

	blocked blockedSets
	// passBegan is a serial number below those of the pods that the present CreatePods has created.
	passBegan uint64

	// daemonSets is in the order of creation. nodesToCheck holds the nodes that may now take a pod of one.
	daemonSets   []*daemonSet
	nodesToCheck worklist.Set[*state.Node]

	// waitsChanged holds the workloads whose reasons for waiting have changed since the last TakeWaits.
	waitsChanged worklist.Set[*owner]
	// err is set once the cluster has needed more than MaxPods.
	err error
}

// NewManager returns a Manager that follows the state's changes. Create it after the other components, so that
// they have seen a change before it acts on that.
func NewManager(config Config) *Manager {
	m := &Manager{
		config:    config,
		state:     config.State,
		timeline:  config.Timeline,
		owners:    map[Key]*owner{},
		pods:      map[*state.Pod]*ownedPod{},
		templates: map[templateKey]*state.Template{},
	}
	events := &m.state.Events
	events.PodBound.Subscribe(m.onPodBound)
	events.PodDeleted.Subscribe(m.onPodDeleted)
	events.PodWaitChanged.Subscribe(m.onPodWaitChanged)
	events.NodeUpdated.Subscribe(m.checkDaemonsLater)
	m.blocked.follow(events)
	events.PolicyChanged.Subscribe(m.onPolicyChanged)
	return m
}

// Err returns why the run cannot go on, or nil.
func (m *Manager) Err() error { return m.err }

// HasWork reports whether CreatePods might create a pod.
func (m *Manager) HasWork() bool { return m.blocked.hasWork() || !m.nodesToCheck.IsEmpty() }

// CreatePods creates the pods that workloads lack, as far as the quotas allow.
func (m *Manager) CreatePods() {
	m.createMissingPods()
	m.createDaemonPods()
}

// onPolicyChanged gives each affected pod set another try, since its quotas, its queue and its partition may be others
// now.
func (m *Manager) onPolicyChanged(change state.PolicyChange) {
	if change.IsWhole() {
		m.blocked.reset()
	}
	for _, w := range m.ownersOldestFirst(func(w *owner) bool { return w.isAffectedBy(change) }) {
		for _, s := range w.sets {
			if change.IsWhole() {
				s.blockedClass = nil
			}
			m.sync(s)
		}
	}
}

// isAffectedBy reports whether a change is for a workload's namespace, or for a group that it waits for as a gang.
func (w *owner) isAffectedBy(change state.PolicyChange) bool {
	if change.Affects(w.namespace) {
		return true
	}
	if w.gang == nil || w.sets[0].blockedClass == nil {
		return false
	}
	return slices.Contains(slices.Collect(w.sets[0].partitionsAwaited), change.Namespace.Partition)
}
