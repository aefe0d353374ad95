package auditor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// While pods that are over quota keep taking the nodes that were added for a pod, that pod may justify at most
// nodesPerPod nodes within runawayWindow.
const (
	nodesPerPod   = 3
	runawayWindow = 15 * time.Minute
)

// contestedGrant is a grant that was made while some pending pods that fit its nodes were over quota.
type contestedGrant struct {
	*grant
	// over holds those pods, and within the other pending pods, which may have justified it.
	over, within sets.Set[types.UID]
}

// checkRunaway finds a series of grants that each pass checkDemand, because the
// nodes of the earlier ones went to pods that had justified none.
func (e *evidence) checkRunaway(g *grant, waiting []*pod) *Violation {
	over, overLimit := e.surelyOver(waiting)
	if len(over) == 0 {
		return nil
	}
	current := contestedGrant{g, sets.New[types.UID](), sets.New[types.UID]()}
	for _, p := range waiting {
		if over.Has(p) {
			current.over.Insert(p.UID)
		} else {
			current.within.Insert(p.UID)
		}
	}
	isOld := func(c contestedGrant) bool { return g.Time.Sub(c.Time) >= runawayWindow }
	e.contested = slices.DeleteFunc(e.contested, isOld)
	lost, justifiers := e.lostNodes(g.Time)
	e.contested = append(e.contested, current)

	justifiers = justifiers.Union(current.within)
	allowed := max(nodesPerPod*len(justifiers)-lost, 0)
	if lost == 0 || len(g.Names) <= allowed {
		return nil
	}
	return &Violation{Rule: ruleDemand, Node: g.Names[allowed], Quota: overLimit.String(), Message: fmt.Sprintf(
		"node %s was granted to group %s for %d pending pods, "+
			"after pods over %s had taken %d nodes that were added for them",
		g.Names[allowed], g.Group, len(justifiers), overLimit, lost)}
}

// lostNodes counts the nodes of contested grants that have run only pods that were over quota. It also returns the
// pods that justified those grants.
func (e *evidence) lostNodes(before time.Time) (lost int, justifiers sets.Set[types.UID]) {
	podsByNode := map[string][]types.UID{}
	for _, p := range e.pods {
		if !pods.IsDaemon(p.Pod) && !p.bound.IsZero() && p.bound.Before(before) {
			podsByNode[p.Spec.NodeName] = append(podsByNode[p.Spec.NodeName], p.UID)
		}
	}
	justifiers = sets.New[types.UID]()
	for _, c := range e.contested {
		was := lost
		for _, name := range c.Names {
			n, bound := e.nodes[name], podsByNode[name]
			if n != nil && n.present && n.removed.IsZero() && len(bound) > 0 && c.over.HasAll(bound...) {
				lost++
			}
		}
		if lost > was {
			justifiers = justifiers.Union(c.within)
		}
	}
	return lost, justifiers
}

// surelyOver returns the pods that a quota had no room for even on their own, and one such quota.
func (e *evidence) surelyOver(waiting []*pod) (over sets.Set[*pod], by *limit) {
	over = sets.New[*pod]()
	byNamespace := groupByNamespace(waiting)
	for _, l := range e.limitsOver(maps.Keys(byNamespace)) {
		var covered []*pod
		for namespace := range l.alwaysCovered {
			covered = append(covered, byNamespace[namespace]...)
		}
		for key, free := range e.freeIn(l) {
			for _, p := range covered {
				if cost := e.charge(l, p, key); cost > 0 && cost > free {
					over.Insert(p)
					by = l
				}
			}
		}
	}
	return over, by
}
