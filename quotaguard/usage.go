package quotaguard

import (
	"cmp"
	"maps"
	"slices"
)

// usage counts the pods that have a node or are nominated for one. It never changes.
type usage struct {
	byNamespace map[string]map[charge]int
	// counted is what the counts were made from, by node.
	counted map[string]countedNode
}

// charge is pods that every quota treats alike.
type charge struct {
	shape *shape
	// payer is that of their node.
	payer     payer
	nominated bool
}

type countedNode struct {
	pods  *nodePods
	payer payer
}

var noUsage = &usage{byNamespace: map[string]map[charge]int{}, counted: map[string]countedNode{}}

// update returns the usage of some pods. It counts again only the nodes whose pods or payer have changed.
func (u *usage) update(index *podIndex, payerOn func(node string) payer) *usage {
	edit := u.edit()
	edit.counted = maps.Clone(u.counted)
	for name, pods := range index.byNode {
		if before, now := u.counted[name], (countedNode{pods, payerOn(name)}); before != now {
			edit.recount(before, now)
			edit.counted[name] = now
		}
	}
	if anyEmptied := len(edit.counted) > len(index.byNode); anyEmptied {
		for name, before := range u.counted {
			if index.byNode[name] == nil {
				edit.recount(before, countedNode{})
				delete(edit.counted, name)
			}
		}
	}
	return edit.usage
}

// payerOn is a node's payer as it was last counted.
func (u *usage) payerOn(node string) payer { return cmp.Or(u.counted[node].payer, nobody) }

// lessExpired leaves out the pods that are past their deletion grace period.
func (u *usage) lessExpired(c *cluster) *usage {
	isExpired := func(pod *Pod) bool { return pod.node != "" && !pod.isCharged(c.Now) }
	if !slices.ContainsFunc(c.pods.notRunning, isExpired) {
		return u
	}
	edit := u.edit()
	for _, pod := range c.pods.notRunning {
		if isExpired(pod) {
			edit.add(pod, c.payerOn(pod.node), -1)
		}
	}
	return edit.usage
}

// withTallies adds the pods that are counted and not listed.
func (u *usage) withTallies(c *cluster) *usage {
	if !slices.ContainsFunc(c.groups, func(g *group) bool { return len(g.Tallies) > 0 }) {
		return u
	}
	edit := u.edit()
	for _, g := range c.groups {
		for _, tally := range g.Tallies {
			edit.add(tally.Pod, g.payer, tally.Count)
		}
	}
	return edit.usage
}

// usageEdit builds a usage from another, and copies a namespace's counts only if they change.
type usageEdit struct {
	*usage
	copied map[string]map[charge]int
}

func (u *usage) edit() usageEdit {
	return usageEdit{&usage{byNamespace: maps.Clone(u.byNamespace)}, map[string]map[charge]int{}}
}

func (e usageEdit) recount(before, now countedNode) {
	// The pods that stay on a node keep their order, and come before the new ones.
	uncounted := now.pods.all()
	for _, pod := range before.pods.all() {
		if len(uncounted) > 0 && uncounted[0] == pod && before.payer == now.payer {
			uncounted = uncounted[1:]
		} else {
			e.add(pod, before.payer, -1)
		}
	}
	for _, pod := range uncounted {
		e.add(pod, now.payer, 1)
	}
}

func (e usageEdit) add(pod *Pod, p payer, count int) {
	counts := e.copied[pod.Namespace]
	if len(counts) == 0 {
		if counts = maps.Clone(e.byNamespace[pod.Namespace]); counts == nil {
			counts = map[charge]int{}
		}
		e.copied[pod.Namespace], e.byNamespace[pod.Namespace] = counts, counts
	}
	key := charge{shape: pod.shape, payer: p, nominated: pod.node == ""}
	counts[key] += count
	if counts[key] == 0 {
		delete(counts, key)
	}
	if len(counts) == 0 {
		delete(e.byNamespace, pod.Namespace)
	}
}
