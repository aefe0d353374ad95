package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// maxSubjects is how many groups or namespaces get progress lines of their own.
const maxSubjects = 8

// Census counts what an expectation can ask about. The key "" holds the totals.
type Census struct {
	// Ready is by group.
	Ready map[string]int
	// Running, Pending and Succeeded are by namespace.
	Running, Pending, Succeeded map[string]int
}

// Census counts as of the latest event.
func (r *Recorder) Census() Census {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.census()
}

func (r *Recorder) census() Census {
	c := Census{map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}}
	count := func(counts map[string]int, key string, n int) {
		counts[key] += n
		counts[""] += n
	}
	for _, node := range r.nodes {
		if pods.NodeIsUp(node) {
			count(c.Ready, node.Labels[nodegroup.GroupLabel], 1)
		}
	}
	for _, pod := range r.pods {
		switch {
		case pod.DeletionTimestamp != nil || pod.foreign || pod.lost:
		case pod.Status.Phase == corev1.PodRunning:
			count(c.Running, pod.Namespace, 1)
		case pod.Status.Phase == corev1.PodPending:
			count(c.Pending, pod.Namespace, 1)
		}
	}
	for namespace, n := range r.succeeded {
		count(c.Succeeded, namespace, n)
	}
	return c
}

// PodsByNode counts the pods that have not finished, foreign ones too.
func (r *Recorder) PodsByNode() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[string]int{}
	for _, pod := range r.pods {
		if !pods.IsFinished(pod.Pod) {
			counts[pod.Spec.NodeName]++
		}
	}
	return counts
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
	c := r.census()
	line := func(subject, text string, isQuiet bool) {
		if before, printed := r.printed[subject]; text != before && (printed || !isQuiet) {
			r.printed[subject] = text
			r.say("  %s", text)
		}
	}
	if len(groups) > maxSubjects {
		line("groups", plan.Plural(c.Ready[""], "node")+" Ready", c.Ready[""] == 0)
	} else {
		for _, g := range groups {
			text := fmt.Sprintf("%s: %d of %s Ready", g.Name, c.Ready[g.Name], plan.Plural(g.Size, "node"))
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

// tenantNamespaces holds the namespaces that have pods or have had any running.
func (r *Recorder) tenantNamespaces(c Census) map[string]int {
	all := maps.Clone(c.Pending)
	for namespace, waits := range r.waits {
		all[namespace] += len(waits)
	}
	delete(all, "")
	return all
}
