package quotaguard

import (
	"cmp"
	"maps"
	"slices"
)

// usage counts the pods that have a node or are nominated for one. It never changes.
type usage struct {
	byNamespace map[string]map[usageKey]int
	// counted is what the counts were made from, by node.
	counted map[string]countedNode
}

// usageKey is the same for the pods of a namespace that every quota charges alike.
type usageKey struct {
	class *podClass
	// payer is that of their node.
	payer     payer
	nominated bool
}

// countedNode is the pods and the payer that a node had when it was counted.
type countedNode struct {
	pods  *nodePods
	payer payer
}

var noUsage = &usage{byNamespace: map[string]map[usageKey]int{}, counted: map[string]countedNode{}}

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

// payerOn returns the payer that a node had when it was last counted.
func (u *usage) payerOn(node string) payer { return cmp.Or(u.counted[node].payer, nobody) }

// withoutExpired returns the usage without the pods that are past their deletion grace period.
func (u *usage) withoutExpired(in *input, p *payers) *usage {
	isExpired := func(pod *Pod) bool { return pod.node != "" && !pod.isCharged(in.Now) }
	if !slices.ContainsFunc(in.pods.notRunning, isExpired) {
		return u
	}
	edit := u.edit()
	for _, pod := range in.pods.notRunning {
		if isExpired(pod) {
			edit.add(pod, p.ofNode(pod.node), -1)
		}
	}
	return edit.usage
}

// withTallies returns the usage with the pods that the groups count and do not list.
func (u *usage) withTallies(groups []*group) *usage {
	if !slices.ContainsFunc(groups, func(g *group) bool { return len(g.Tallies) > 0 }) {
		return u
	}
	edit := u.edit()
	for _, g := range groups {
		for _, tally := range g.Tallies {
			edit.add(tally.Pod, g.payer, tally.Count)
		}
	}
	return edit.usage
}

// usageEdit builds a usage from another, and copies a namespace's counts only if they change.
type usageEdit struct {
	*usage
	copied map[string]map[usageKey]int
}

func (u *usage) edit() usageEdit {
	return usageEdit{&usage{byNamespace: maps.Clone(u.byNamespace)}, map[string]map[usageKey]int{}}
}

// recount replaces what one node contributed before with what it contributes now.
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

// add counts a pod some more times, or fewer if count is negative.
func (e usageEdit) add(pod *Pod, p payer, count int) {
	counts := e.copied[pod.Namespace]
	if len(counts) == 0 {
		counts = maps.Clone(e.byNamespace[pod.Namespace])
		if counts == nil {
			counts = map[usageKey]int{}
		}
		e.copied[pod.Namespace] = counts
		e.byNamespace[pod.Namespace] = counts
	}
	key := usageKey{class: pod.class, payer: p, nominated: pod.node == ""}
	if sum := counts[key] + count; sum != 0 {
		counts[key] = sum
	} else {
		delete(counts, key)
	}
	if len(counts) == 0 {
		delete(e.byNamespace, pod.Namespace)
	}
}
