package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// maxSubjects is how many groups or namespaces get progress lines of their own.
const maxSubjects = 8

// Census counts the nodes and pods that a scenario's expectations can ask about. The key "" holds the totals.
type Census struct {
	// Ready counts the Ready nodes by group.
	Ready map[string]int
	// Running, Pending and Succeeded count pods by namespace. Succeeded includes pods that were deleted later.
	Running, Pending, Succeeded map[string]int
}

func newCensus() Census {
	return Census{map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}}
}

// Census returns a copy of the counts as of the latest event.
func (r *Recorder) Census() Census {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.census
	return Census{maps.Clone(c.Ready), maps.Clone(c.Running), maps.Clone(c.Pending), maps.Clone(c.Succeeded)}
}

// count adds n to a key's count and to the total.
func count(counts map[string]int, key string, n int) {
	counts[key] += n
	counts[""] += n
}

// countNode adds n to the count of a node's group if the node is Ready. It ignores a nil node.
func (c Census) countNode(node *corev1.Node, n int) {
	if node != nil && pods.NodeIsUp(node) {
		count(c.Ready, node.Labels[nodegroup.GroupLabel], n)
	}
}

// recount moves a pod to the count that it now belongs in, if any.
func (c Census) recount(pod *podRecord, gone bool) {
	if pod.countedIn != nil {
		count(pod.countedIn, pod.Namespace, -1)
	}
	pod.countedIn = nil
	switch {
	case gone || pod.DeletionTimestamp != nil || pod.lost:
	case pod.Status.Phase == corev1.PodRunning:
		pod.countedIn = c.Running
	case pod.Status.Phase == corev1.PodPending:
		pod.countedIn = c.Pending
	}
	if pod.countedIn != nil {
		count(pod.countedIn, pod.Namespace, 1)
	}
}

// IdleNodes counts, by group, the paid nodes that run only DaemonSet pods, and all paid nodes.
func (r *Recorder) IdleNodes() (idle, all map[string]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle, all = map[string]int{}, map[string]int{}
	for _, n := range r.costs.nodes {
		if n.group == nil {
			continue
		}
		all[n.group.Name]++
		if n.workPods == 0 {
			idle[n.group.Name]++
		}
	}
	return idle, all
}

// PodsByNode counts the unfinished pods on each node, including foreign pods. The key "" has the unbound ones.
func (r *Recorder) PodsByNode() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[string]int{}
	for _, pod := range r.pods {
		if !podutil.IsPodTerminal(pod.Pod) {
			counts[pod.Spec.NodeName]++
		}
	}
	return counts
}

// Pods returns the pods that are pending or running, in no order. The caller must not change them.
func (r *Recorder) Pods() (all []*corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range r.pods {
		if pod.countedIn != nil {
			all = append(all, pod.Pod)
		}
	}
	return all
}

// HasNode reports whether a node of a group is registered.
func (r *Recorder) HasNode(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[name] != nil
}

// AnyPodRan reports whether a pod that was created during the run has started.
func (r *Recorder) AnyPodRan() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waits) > 0
}

// printChanges prints the counts that differ from those printed last.
func (r *Recorder) printChanges(groups []quotaguard.GroupVerdict) {
	c := r.census
	// A quiet line reports nothing but zeros, and is printed only if its subject has had a line before.
	line := func(subject, text string, isQuiet bool) {
		if before, printed := r.printed[subject]; text != before && (printed || !isQuiet) {
			r.printed[subject] = text
			r.printDetailf("  %s", text)
		}
	}
	if len(groups) > maxSubjects {
		line("groups", display.Plural(c.Ready[""], "node")+" Ready", c.Ready[""] == 0)
	} else {
		for _, g := range groups {
			text := fmt.Sprintf("%s: %d of %s Ready", g.Name, c.Ready[g.Name], display.Plural(g.Size, "node"))
			if g.Headroom == 0 && c.Pending[""] > 0 && g.Limit.Rule != quotaguard.Demand {
				text += "; no more, by " + g.Limit.String()
			}
			line("group "+g.Name, text, g.Size == 0)
		}
	}
	namespaces := slices.Sorted(maps.Keys(r.tenantNamespaces(c)))
	if len(namespaces) > maxSubjects {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		text := fmt.Sprintf("pods in %s: %d running, %d pending",
			cmp.Or(namespace, "all namespaces"), c.Running[namespace], c.Pending[namespace])
		if c.Succeeded[namespace] > 0 {
			text += fmt.Sprintf(", %d succeeded", c.Succeeded[namespace])
		}
		line("namespace "+namespace, text, c.Running[namespace]+c.Pending[namespace] == 0)
	}
}

// tenantNamespaces returns a map whose keys are the namespaces that have pending pods or have had a pod start.
func (r *Recorder) tenantNamespaces(c Census) map[string]int {
	all := maps.Clone(c.Pending)
	for namespace, waits := range r.waits {
		all[namespace] += len(waits)
	}
	maps.DeleteFunc(all, func(namespace string, pods int) bool { return namespace == "" || pods == 0 })
	return all
}
