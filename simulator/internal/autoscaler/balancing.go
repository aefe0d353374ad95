package autoscaler

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// similarTo returns those of some options' groups that a scale-up of g is shared with: the groups that have similar
// nodes, and that every pod which fits g fits too. It is empty without --balance-similar-node-groups.
func (s *scan) similarTo(g *growable, all []*growable) (similar []*group) {
	if !s.settings.Options.BalanceSimilarNodeGroups {
		return nil
	}
	for _, other := range all {
		takesAll := func() bool { return sets.New(other.fitting...).HasAll(g.fitting...) }
		if other != g && s.settings.Options.AreSimilar(g.Template, other.Template) && takesAll() {
			similar = append(similar, other.group)
		}
	}
	return similar
}

// divide shares a scale-up among groups so that their sizes come as close as they can: each node goes to the smallest
// group that has room, and on a tie to the first.
func divide(nodes int, groups []*group) (actions []Action) {
	groups = slices.Clone(groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return a.targetSize() - b.targetSize() })
	added := make([]int, len(groups))
	for range nodes {
		smallest := -1
		for i, g := range groups {
			if added[i] < g.headroom() &&
				(smallest < 0 || g.targetSize()+added[i] < groups[smallest].targetSize()+added[smallest]) {
				smallest = i
			}
		}
		added[smallest]++
	}
	for i, g := range groups {
		if added[i] > 0 {
			actions = append(actions, ScaleUp{g.Name, added[i]})
		}
	}
	return actions
}
