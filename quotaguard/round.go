package quotaguard

import (
	"fmt"
	"math"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Round decides the requests between one published Verdict and the next. Any
// error backs a group off for minutes, so the demand that was published holds for
// the round, even if pods bind meanwhile. A Round is not safe for concurrent use.
type Round struct {
	published *Verdict
	// granted counts the round's nodes by group, and served says whose each pod is.
	granted map[string]int
	served  map[podKey]string
}

type podKey struct{ namespace, name string }

// NewRound starts a round. With no verdict, every request is worked out anew.
func NewRound(published *Verdict) *Round {
	if published != nil && published.cluster.Unreadable != nil {
		published = nil
	}
	return &Round{published: published, granted: map[string]int{}, served: map[podKey]string{}}
}

// Approval is a request that fits.
type Approval struct {
	// AsOf is the time of the snapshot whose pods justify it.
	AsOf time.Time

	group string
	count int
	pods  []podKey
}

// Check decides on count more nodes for a group, all or nothing. A request that
// does not fit gives a *RefusalError.
func (r *Round) Check(s *Snapshot, name string, count int) (Approval, error) {
	c := measure(s)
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
		approval.AsOf, approval.pods = s.Now, nil
		d := newDemand(c)
		demanded := d.allowance(g, d.newNodes(g, math.MaxInt, nil, approval.servesFirst(count)))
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
	if r.published == nil || c.isTighterThan(r.published.cluster) {
		return 0
	}
	d, unlock := r.published.lockDemand()
	defer unlock()
	then := d.group(g.Name)
	if then == nil {
		return 0
	}
	servedElsewhere := func(pod *Pod) bool {
		group, served := r.served[podKey{pod.Namespace, pod.Name}]
		return served && group != g.Name
	}
	approval.AsOf = d.Now
	return then.size + d.newNodes(then, math.MaxInt, servedElsewhere, approval.servesFirst(r.granted[g.Name]+approval.count)) - g.size
}

// servesFirst notes the pods that go on the first so many new nodes.
func (a *Approval) servesFirst(nodes int) func(*Pod, int) {
	return func(pod *Pod, node int) {
		if node < nodes {
			a.pods = append(a.pods, podKey{pod.Namespace, pod.Name})
		}
	}
}

// Granted tells the round that an approved request has been recorded.
func (r *Round) Granted(approval Approval) {
	r.granted[approval.group] += approval.count
	for _, pod := range approval.pods {
		r.served[pod] = approval.group
	}
}

// isTighterThan reports whether any quota may now refuse a pod that it took before.
func (c *cluster) isTighterThan(before *cluster) bool {
	old := make(map[corev1.ObjectReference]*quota, len(before.quotas))
	for _, q := range before.quotas {
		old[q.Object] = q
	}
	for _, q := range c.quotas {
		if len(q.keys) == 0 {
			continue
		}
		was := old[q.Object]
		if was == nil || !was.covers.IsSuperset(q.covers) || !reflect.DeepEqual(was.scopes(), q.scopes()) {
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
