package quotaguard

import (
	"fmt"
	"math"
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
	// lapsed is set once what was published no longer holds.
	lapsed bool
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

// NewRound starts a round. With no verdict, every request is worked out anew.
func NewRound(published *Verdict) *Round {
	r := &Round{
		published: published,
		lapsed:    published == nil || published.cluster.unreadable != nil,
		granted:   map[string]int{},
		served:    map[podKey]string{},
		attempts:  map[podKey][]attempt{},
	}
	if published == nil {
		return r
	}
	for pod, attempts := range published.cluster.History.attempts {
		if published.cluster.Now.Sub(attempts[len(attempts)-1].granted) < nodegroup.ReservationWindow {
			r.attempts[pod] = attempts
		}
	}
	return r
}

// Lapse ends the published demand early, for when another provider may have granted nodes for the same pods.
func (r *Round) Lapse() { r.lapsed = true }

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
	c := measure(s, false)
	g := c.group(name)
	if g == nil {
		return Approval{}, fmt.Errorf("no node group is named %q", name)
	}
	approval, allowed := Approval{AsOf: s.Now, group: name, count: count}, g.room()
	if allowed.nodes > 0 && g.byDemand {
		promised := r.promised(c, g, &approval)
		if count <= min(promised, allowed.nodes) {
			return approval, nil
		}
		d := newDemand(c)
		demanded := d.allowance(g, approval.justify(d, g, nil, 0))
		demanded.nodes = max(demanded.nodes, promised)
		allowed = allowed.least(demanded)
	}
	if count > allowed.nodes {
		return Approval{}, &RefusalError{Group: name, Requested: count, Fit: allowed.nodes, Limit: allowed.limit}
	}
	return approval, nil
}

// promised is how many more nodes the published demand allows a group, less what
// other groups were granted for the same pods.
func (r *Round) promised(c *cluster, g *group, approval *Approval) int {
	if r.lapsed || c.isTighterThan(r.published.cluster) {
		return 0
	}
	d, unlock := r.published.lockDemand()
	defer unlock()
	publishedGroup := d.group(g.Name)
	if publishedGroup == nil {
		return 0
	}
	servedElsewhere := func(pod *Pod) bool {
		group, served := r.served[keyOf(pod)]
		return served && group != g.Name
	}
	nodes := approval.justify(d, publishedGroup, servedElsewhere, r.granted[g.Name])
	// The shares were bin packed together, so each still holds whichever pods the other groups' grants were for.
	if !r.pastShare {
		nodes = max(nodes, r.published.shares[g.Name].nodes)
	}
	return publishedGroup.size + nodes - g.size
}

// justify returns how many new nodes a group's pods need, and records which pods go on this approval's nodes.
// before is the number of nodes that the round has already granted, which are filled first.
func (a *Approval) justify(d *demand, g *group, skip func(*Pod) bool, before int) int {
	rivals := d.rivalsFor(g)
	a.AsOf = d.Now
	a.pods = map[podKey]int{}
	a.preemptible = map[podKey]sets.Set[int]{}
	a.contested = len(rivals) > 0
	a.Reserve = a.contested && canReserve(rivals)
	return d.newNodes(g, math.MaxInt, skip, func(pod *Pod, node int) {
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

func (a *Approval) attemptOn(node int) attempt {
	made := attempt{granted: a.AsOf, reserved: a.Reserve}
	if node < len(a.Nodes) {
		made.node = a.Nodes[node]
	}
	return made
}

// isTighterThan reports whether any quota or queue may now refuse a pod that it took before.
func (c *cluster) isTighterThan(before *cluster) bool {
	if c.Queues.IsTighterThan(before.Queues) {
		return true
	}
	old := make(map[corev1.ObjectReference]*quota, len(before.quotas))
	for _, q := range before.quotas {
		old[q.Object] = q
	}
	for _, q := range c.quotas {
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
