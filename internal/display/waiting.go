package display

import (
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/quotaguard"
)

// Waiting says why a pod is not running, or why several pods of a workload have not been created.
type Waiting struct {
	Namespace string `json:"namespace"`
	// Pod is a pod's name, or a workload's kind and name.
	Pod    string            `json:"pod"`
	Count  int               `json:"count"`
	Reason quotaguard.Reason `json:"reason"`
	Detail string            `json:"detail"`
}

// DescribeWaiting returns one line for each combination of namespace, reason and detail, those with the most pods
// first. A line names the first of its pods as an example.
func DescribeWaiting(waiting []Waiting) (lines []string) {
	var causes []Waiting
	index := map[[3]string]int{}
	for _, w := range waiting {
		key := [3]string{w.Namespace, string(w.Reason), w.Detail}
		if i, seen := index[key]; seen {
			causes[i].Count += w.Count
		} else {
			index[key] = len(causes)
			causes = append(causes, w)
		}
	}
	slices.SortStableFunc(causes, func(a, b Waiting) int { return b.Count - a.Count })
	for _, c := range causes {
		pods := Plural(c.Count, "pod")
		lines = append(lines, fmt.Sprintf("%s in %s (%s): %s: %s", pods, c.Namespace, c.Pod, c.Reason, c.Detail))
	}
	return lines
}
