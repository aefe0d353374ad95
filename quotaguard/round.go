package quotaguard

import (
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// Round decides the requests between one published Verdict and the next. Any
// error backs a group off for minutes, so the demand that was published holds for
// the round, even if pods bind meanwhile. A Round is not safe for concurrent use.
type Round struct {
	published *Verdict
	// invalid is set once the published demand no longer holds.
	invalid bool
	// granted counts the round's nodes by group, and served maps each pod to the group that got a node for it.
	granted map[string]int
	served  map[podKey]string
	// pastShare is set once a group has been granted more than its share.
	pastShare bool
	attempts  map[podKey][]attempt
}

type podKey struct {
	namespace, name string
	uid             types.UID
}

func keyOf(pod *Pod) podKey { return podKey{pod.Namespace, pod.Name, pod.UID} }

// controllerKeyOf is the same for a pending pod and for its replacement.
func controllerKeyOf(pod *Pod) podKey {
	return podKey{namespace: pod.Namespace, uid: pod.status.controller}
}

// NewRound starts a round. If published is nil, every request is decided from its own snapshot alone.
func NewRound(published *Verdict) *Round {
	r := &Round{
		published: published,
		invalid:   published == nil || published.measured.input.unreadable != nil,
		granted:   map[string]int{},
		served:    map[podKey]string{},
		attempts:  map[podKey][]attempt{},
	}
	if published == nil {
		return r
	}
	in := published.measured.input
	for pod, attempts := range in.History.attempts {
		if in.Now.Sub(attempts[len(attempts)-1].granted) < nodegroup.ReservationWindow {
			r.attempts[pod] = attempts
		}
	}
	return r
}

// Invalidate ends the published demand early. Call it when another provider may have granted nodes for the same pods.
func (r *Round) Invalidate() { r.invalid = true }

// Approval is a request that fits.
type Approval struct {
	// AsOf is the time of the snapshot whose pods justify it.
	AsOf time.Time
	// Reserve is set if the nodes should start with nodegroup.ReservedTaint. A caller
	// that cannot give pods its toleration must clear it before it calls Granted.
	Reserve bool
	// Nodes may be given the new nodes' names before Granted is called. A node
	// that then fails to start is not held against the pods that justified it.
	Nodes []string
	// Withheld is set if the rules are only observed, and would have refused the request.
	Withheld *RefusalError

	group string
	count int
	// pods holds the index of each pod's new node.
	pods map[podKey]int
	// preemptible holds, by controller, the new nodes of the pods that a pod over its quota could preempt.
	preemptible map[podKey]sets.Set[int]
	// contested is set if pods over their quota could take the nodes.
	contested bool
}

// Check decides on count more nodes for a group, all or nothing. A request that
// does not fit gives a *RefusalError.
func (r *Round) Check(s *Snapshot, name string, count int) (Approval, error) {
	if s.Observe {
		return r.observe(s, name, count)
	}
	return r.enforce(s, name, count)
}

// CheckUnchanged is Check for a cluster that has not changed since the published verdict, whose work it reuses. It must
// not be called while that verdict is in use elsewhere, or for rules that are only observed.
func (r *Round) CheckUnchanged(name string, count int) (Approval, error) {
	return r.decide(r.published.measured, name, count)
}

// enforce is Check for rules that are in force.
func (r *Round) enforce(s *Snapshot, name string, count int) (Approval, error) {
	return r.decide(measure(s, false), name, count)
}

func (r *Round) decide(m *measurement, name string, count int) (Approval, error) {
	g := m.tenancy.group(name)
	if g == nil {
		return Approval{}, fmt.Errorf("no node group is named %q", name)
	}
	approval := Approval{AsOf: m.input.Now, group: name, count: count}
	ceiling := m.ceilings.groups[g.index]
	// The provider of real nodes checks its own maximum.
	if g.Upstream != nil && !ceiling.isLimited {
		return approval, nil
	}
	allowed := ceiling.room()
	if allowed.nodes > 0 && ceiling.byDemand {
		promised := r.promised(m.tenancy, ceiling, &approval)
		if count <= min(promised, allowed.nodes) {
			return approval, nil
		}
		d := m.demand()
		needed := approval.justify(d, d.groups[g.index], func(*candidate) bool { return true }, 0)
		demanded := d.allowance(d.groups[g.index], needed)
		demanded.nodes = max(demanded.nodes, promised)
		allowed = allowed.least(demanded)
	}
	if count > allowed.nodes {
		return Approval{}, &RefusalError{Group: name, Requested: count, Fit: allowed.nodes, Limit: allowed.limit}
	}
	return approval, nil
}

// promised returns how many more nodes the published demand allows a group, less what other groups were granted for
// the same pods. The promise ends if any limit has been tightened since. current describes the group as it is now.
func (r *Round) promised(limits *tenancy, current *groupCeiling, approval *Approval) int {
	if r.invalid || limits.isTighterThan(r.published.measured.tenancy) {
		return 0
	}
	name := current.group.Name
	published := r.published.measured.tenancy.group(name)
	if published == nil {
		return 0
	}
	d, unlock := r.published.lockDemand()
	defer unlock()
	g := d.groups[published.index]
	isNotServedElsewhere := func(pod *candidate) bool {
		group, served := r.served[keyOf(pod.Pod)]
		return !served || group == name
	}
	nodes := approval.justify(d, g, isNotServedElsewhere, r.granted[name])
	// The shares were bin-packed together, so each still holds, whichever pods the other groups' grants were for.
	if !r.pastShare {
		nodes = max(nodes, r.published.shares[name].nodes)
	}
	return g.ceiling.size + nodes - current.size
}

// justify returns how many new nodes the group needs for the pods that keep accepts, and records which pods go on
// this approval's nodes. before is the number of nodes that the round has already granted, which are filled first.
func (a *Approval) justify(d *demand, g *scalingGroup, keep func(*candidate) bool, before int) int {
	rivals := d.rivalsFor(g)
	a.AsOf = d.input.Now
	a.pods = map[podKey]int{}
	a.preemptible = map[podKey]sets.Set[int]{}
	a.contested = len(rivals) > 0
	a.Reserve = a.contested && canReserve(rivals)
	return d.assignNewNodes(g, keep, func(pod *Pod, node int) {
		if node < before || node >= before+a.count {
			return
		}
		a.pods[keyOf(pod)] = node - before
		if key := controllerKeyOf(pod); key.uid != "" && canPreempt(rivals, pod) {
			if a.preemptible[key] == nil {
				a.preemptible[key] = sets.New[int]()
			}
			a.preemptible[key].Insert(node - before)
		}
	})
}

// Granted tells the round that an approved request has been recorded.
func (r *Round) Granted(approval Approval) {
	r.granted[approval.group] += approval.count
	if r.published != nil {
		s, balanced := r.published.shares[approval.group]
		r.pastShare = r.pastShare || (balanced && r.granted[approval.group] > s.nodes)
	}
	for pod, node := range approval.pods {
		r.served[pod] = approval.group
		if approval.contested {
			r.attempts[pod] = append(r.attempts[pod], approval.attemptOn(node))
		}
	}
	for controller, nodes := range approval.preemptible {
		for node := range nodes {
			r.attempts[controller] = append(r.attempts[controller], approval.attemptOn(node))
		}
	}
}

// attemptOn returns the attempt for one of the approval's nodes, by its number.
func (a *Approval) attemptOn(node int) attempt {
	result := attempt{granted: a.AsOf, reserved: a.Reserve}
	if node < len(a.Nodes) {
		result.node = a.Nodes[node]
	}
	return result
}

// isTighterThan reports whether any quota or queue may now refuse a pod that it took before.
func (t *tenancy) isTighterThan(before *tenancy) bool {
	if t.queueSet.IsTighterThan(before.queueSet) {
		return true
	}
	if isSameSlice(t.quotas, before.quotas) {
		return false
	}
	old := make(map[corev1.ObjectReference]*quota, len(before.quotas))
	for _, q := range before.quotas {
		old[q.Object] = q
	}
	for _, q := range t.quotas {
		was := old[q.Object]
		if q.refusesAll() && (was == nil || !was.refusesAll()) {
			return true
		}
		if len(q.keys) == 0 {
			continue
		}
		if was == nil || !was.covers.IsSuperset(q.covers) || !reflect.DeepEqual(was.scopes, q.scopes) {
			return true
		}
		for _, key := range q.keys {
			if hard, limited := was.Spec.Hard[key]; !limited || hard.Cmp(q.Spec.Hard[key]) > 0 {
				return true
			}
		}
	}
	return false
}
