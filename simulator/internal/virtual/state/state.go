// Package state is the virtual engine's cluster: its groups, nodes, pods and policy, and the only functions that
// change them. It stands where the API server does. Each change is announced as an event, from which the other
// components keep their own indexes, as controllers do from informers. It decides nothing itself.
package state

import (
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/nodegroup"
)

// Config is what a State needs.
type Config struct {
	Groups []*nodegroup.Spec
	// Options says which taints a node has only while it starts.
	Options *caoptions.Options
	Clock   clock.PassiveClock
	// TolerateOwnTenant gives pods the toleration for their own tenant's dedicated groups.
	TolerateOwnTenant bool
	// Profiles holds kube-scheduler's profiles by scheduler name. If it is nil, there is only the default profile.
	Profiles map[string]*placement.Profile
}

// State is a cluster in memory. Other packages read its fields, and change them only through its methods.
// It is not safe for concurrent use.
type State struct {
	Events Events

	// Groups is in the order of the configuration.
	Groups []*Group
	// Policy is nil until the first SetPolicy.
	Policy *Policy
	// DaemonSets is in the order of creation.
	DaemonSets []*appsv1.DaemonSet
	// Pending holds the pods that have no node, by class, and PendingPods counts them.
	Pending     worklist.Queues[*PodClass, *Pod]
	PendingPods int

	config       Config
	groupsByName map[string]*Group
	namespaces   map[string]*Namespace
	nodes        map[string]*Node
	pods         map[types.UID]*Pod
	// tenants holds those that have a dedicated group.
	tenants    sets.Set[nodegroup.Tenant]
	partitions partitions
	classes    classFacts
	serial     uint64
}

// New returns a cluster that has groups, and nothing else.
func New(config Config) *State {
	s := &State{
		Pending:      worklist.Queues[*PodClass, *Pod]{},
		config:       config,
		groupsByName: map[string]*Group{},
		namespaces:   map[string]*Namespace{},
		nodes:        map[string]*Node{},
		pods:         map[types.UID]*Pod{},
		tenants:      sets.New[nodegroup.Tenant](),
		classes:      classFacts{lowestPriority: math.MaxInt32},
	}
	for i, spec := range config.Groups {
		g := newGroup(spec, i, config.Options)
		s.Groups = append(s.Groups, g)
		s.groupsByName[g.Name] = g
		s.tenants.Insert(spec.Tenant)
	}
	return s
}

// NextSerial returns a number that is higher than all before it, for whatever needs an age or a UID.
func (s *State) NextSerial() uint64 {
	s.serial++
	return s.serial
}

// LastSerial returns the highest serial number so far.
func (s *State) LastSerial() uint64 { return s.serial }

// UIDOf returns the UID of the object that has a serial number.
func UIDOf(serial uint64) types.UID { return types.UID(strconv.FormatUint(serial, 10)) }

// DaemonSetChange is a DaemonSet that has been added or deleted.
type DaemonSetChange struct {
	// Object has no UID, so that the guard and the autoscaler count its pod on a new node before any node shows it.
	Object  *appsv1.DaemonSet
	UID     types.UID
	Deleted bool
}

// ChangeDaemonSet adds or deletes a DaemonSet. Its pods are its controller's business.
func (s *State) ChangeDaemonSet(change DaemonSetChange) {
	// The slice is replaced and not changed, since snapshots share it.
	isChanged := func(d *appsv1.DaemonSet) bool { return d == change.Object }
	s.DaemonSets = slices.DeleteFunc(slices.Clone(s.DaemonSets), isChanged)
	if !change.Deleted {
		s.DaemonSets = append(s.DaemonSets, change.Object)
	}
	s.Events.DaemonSetChanged.emit(change)
}
