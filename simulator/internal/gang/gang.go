// Package gang decides whether a job that needs all its pods at once can have its nodes, for both engines. Such a job
// creates no pod before that, so it holds no quota and no node, and neither the guard nor an autoscaler buys one for
// it.
package gang

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/quotaguard"
)

// Nodes is a number of nodes that are alike, with their pods.
type Nodes struct {
	Node  *placement.Node
	Count int
}

// Pods is a number of pods that are alike.
type Pods struct {
	Pod     *placement.Pod
	Matcher *placement.Matcher
	Count   int
}

// Fits reports whether all of a gang's pods fit on some nodes, by their resources, selectors and taints. It packs the
// sets with the most GPUs first.
func Fits(gang []Pods, nodes []Nodes) bool {
	largestFirst := slices.SortedStableFunc(slices.Values(gang), func(a, b Pods) int {
		return cmp.Compare(resources.GPUs(b.Pod.Spec.Requests), resources.GPUs(a.Pod.Spec.Requests))
	})
	for _, pods := range largestFirst {
		var unplaced int
		if nodes, unplaced = Place(pods, nodes); unplaced > 0 {
			return false
		}
	}
	return true
}

// Place packs pods first-fit, and returns the nodes as they are afterwards and the number of pods that found none.
func Place(pods Pods, nodes []Nodes) (after []Nodes, unplaced int) {
	unplaced = pods.Count
	for i, alike := range nodes {
		if unplaced == 0 {
			return append(after, nodes[i:]...), 0
		}
		room := pods.Matcher.RoomFor(alike.Node)
		if room == 0 || !pods.Matcher.Admits(alike.Node.Object) {
			after = append(after, alike)
			continue
		}
		// Fill whole nodes, and then put the rest on one more.
		for unplaced > 0 && alike.Count > 0 {
			each := min(room, unplaced)
			filled := Nodes{Node: new(*alike.Node), Count: min(unplaced/each, alike.Count)}
			filled.Node.Pods = filled.Node.Pods.With(slices.Repeat([]*placement.Pod{pods.Pod}, each)...)
			after = append(after, filled)
			unplaced -= each * filled.Count
			alike.Count -= filled.Count
		}
		if alike.Count > 0 {
			after = append(after, alike)
		}
	}
	return after, unplaced
}

// Retry is how long a gang waits before it asks again, after it has given back nodes that could not be completed.
const Retry = time.Minute

// GaveUp is the cause of such a gang's eviction.
const GaveUp = "not all its pods can get a node, so it gives back those that it has"

// IsStuck reports whether a pod that waits for this reason has no node coming, so that its gang must give up. If
// its node has failed to start, mayGetAnother says whether any group can still give it one.
func IsStuck(reason quotaguard.Reason, mayGetAnother func() bool) bool {
	if reason == quotaguard.StuckStarting {
		return !mayGetAnother()
	}
	return reason == quotaguard.AtMaxSize || reason.IsCeiling() || reason == quotaguard.FitsNoGroup ||
		reason == quotaguard.OverQuota
}

// WaitForStock returns why a gang of some size waits if a group that it could use is out of stock.
func WaitForStock(size int, group string) quotaguard.Wait {
	detail := fmt.Sprintf("its %d pods start together, and group %s is out of stock", size, group)
	return quotaguard.Wait{Reason: quotaguard.StuckStarting, Detail: detail}
}

// WaitFor returns why a gang of some size waits if a group that it could use is stopped by a limit.
func WaitFor(size int, group string, limit quotaguard.Limit) quotaguard.Wait {
	detail := fmt.Sprintf("its %d pods start together, and group %s cannot get nodes for all", size, group)
	if limit.Rule == quotaguard.MaxSize {
		return quotaguard.Wait{Reason: quotaguard.AtMaxSize, Detail: detail + " within its maxSize"}
	}
	return quotaguard.Wait{Reason: limit.Reason(), Detail: detail + ", by " + limit.String()}
}
