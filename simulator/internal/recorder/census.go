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

// Census counts now.
func (r *Recorder) Census() Census {
	c := Census{map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}}
	count := func(counts map[string]int, key string, n int) {
		counts[key] += n
		counts[""] += n
	}
	for _, object := range r.nodeStore.List() {
		node := object.(*corev1.Node)
		if group := node.Labels[nodegroup.GroupLabel]; r.groups[group] != nil && pods.NodeIsUp(node) {
			count(c.Ready, group, 1)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, object := range r.podStore.List() {
		switch pod := object.(*corev1.Pod); {
		case pod.DeletionTimestamp != nil || r.isForeign(pod):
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

// AnyPodRan reports whether a pod that was created during the run has started.
func (r *Recorder) AnyPodRan() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waits) > 0
}

// tell prints what has changed since it was last told.
func (r *Recorder) tell(c Census, verdict *quotaguard.Verdict) {
	line := func(subject, text string, isQuiet bool) {
		if before, told := r.told[subject]; text != before && (told || !isQuiet) {
			r.told[subject] = text
			r.say("  %s", text)
		}
	}
	if len(verdict.Groups) > maxSubjects {
		line("groups", plan.Plural(c.Ready[""], "node")+" Ready", c.Ready[""] == 0)
	} else {
		for _, g := range verdict.Groups {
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
		text := fmt.Sprintf("pods in %s: %d running, %d pending", cmp.Or(namespace, "all namespaces"), c.Running[namespace], c.Pending[namespace])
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
