package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Write writes the scenario into an empty directory, checks that it loads, and returns a summary of what was copied and
// left out. If it fails, the caller should discard the directory.
func (d *Dump) Write(draft string) (summary string, _ error) {
	s, err := d.arrange()
	if err != nil {
		return "", err
	}
	files, err := s.files()
	if err != nil {
		return "", err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(draft, name), []byte(yamlfile.Escape(text)), 0o600); err != nil {
			return "", err
		}
	}
	if _, err := scenario.Load(draft, nil); err != nil {
		return "", fmt.Errorf("the dump makes no valid scenario: %s",
			strings.ReplaceAll(err.Error(), draft+string(filepath.Separator), ""))
	}
	return s.summary(), nil
}

// draftScenario is the content of the scenario: the configuration, and the copied objects by the step that applies
// them.
type draftScenario struct {
	*Dump
	config *builder.Config
	// tenants holds the namespaces, quotas and other objects that are applied first.
	tenants []*copied
	// workloads holds what was running. waiting holds what was pending, and is applied later so that it cannot take the
	// quota of what was running.
	workloads, waiting []*copied
	// nodeCount and running are the numbers of nodes and of running pods that the scenario expects.
	nodeCount, running int
	// hasPods is false for a dump with no pods, which does not show what was running.
	hasPods bool
}

// arrange copies the dump's objects, groups its nodes, and assigns each object to a step. It fails if there is no
// worker node.
func (d *Dump) arrange() (*draftScenario, error) {
	c := &copier{Dump: d, classes: map[key]runtime.Object{}, selected: sets.New[string]()}
	c.findSelectedAnnotations()
	c.indexPods()
	if err := c.inferClasses(); err != nil {
		return nil, err
	}
	s := &draftScenario{Dump: d}
	roots := map[*item]*copied{}
	var all []*copied
	for _, it := range d.items {
		s.hasPods = s.hasPods || it.kind == podKind.Name
		if why := c.whyNotCopied(it); why != "" {
			d.countLeftOut(why)
			continue
		}
		out, err := c.copy(it)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", it.kind, klog.KRef(it.namespace, it.name), err)
		}
		switch {
		case it.createsPods:
			all = append(all, out)
			roots[it] = out
		case it.isOverQuota:
			// Apply this quota late, or it would reject pods that were running.
			s.waiting = append(s.waiting, out)
		default:
			s.tenants = append(s.tenants, out)
		}
	}
	groups := d.findGroups(c.selected)
	nodes := sets.New[string]()
	for _, g := range groups {
		nodes.Insert(g.nodes...)
	}
	s.config = configOf(groups)
	s.nodeCount = len(nodes)
	if len(nodes) == 0 {
		return nil, errors.New("there is no worker node to make a group of; the dump needs the nodes, " +
			"as from kubectl get nodes,ns,quota,deploy,rs,sts,ds,jobs,pods -A -o yaml")
	}
	s.splitWorkloads(s.countRunning(all, roots, nodes))
	return s, nil
}

// countRunning counts each workload's pods that run on the grouped nodes. It returns all without the workloads that ran
// only on other nodes, as those of the control plane do. roots maps a workload's item to its copy.
func (s *draftScenario) countRunning(all []*copied, roots map[*item]*copied, grouped sets.Set[string]) []*copied {
	others, elsewhere := sets.New[string](), sets.New[*copied]()
	for _, node := range s.nodes {
		others.Insert(node.Name)
	}
	for _, it := range s.items {
		root := roots[s.rootOf(it)]
		switch {
		case root == nil:
		case grouped.Has(it.node):
			// During a rollout a workload has more pods than it wants. Do not count the surplus.
			if root.running < root.pods || workload.KindNamed(root.kind) == nil {
				root.running++
				s.running++
			}
		case others.Has(it.node):
			elsewhere.Insert(root)
		}
	}
	return slices.DeleteFunc(all, func(w *copied) bool {
		isLeftOut := w.running == 0 && elsewhere.Has(w)
		if isLeftOut {
			s.countLeftOut("workloads that ran only on nodes which are left out")
		}
		return isLeftOut
	})
}

// splitWorkloads divides the workloads between s.workloads and s.waiting. One that was partly running goes into both if
// it can be resized: first with its running pods, and later with all. s.workloads is sorted so that the pods pack well,
// DaemonSets first and then the largest. s.waiting is by age, which keeps the queue order.
func (s *draftScenario) splitWorkloads(all []*copied) {
	slices.SortStableFunc(all, func(a, b *copied) int {
		return a.meta.CreationTimestamp.Compare(b.meta.CreationTimestamp.Time)
	})
	var partlyRunning []*copied
	for _, w := range all {
		sizeField := w.sizeField()
		switch {
		case !s.hasPods || w.kind == daemonSetKind.Name || (w.running > 0 && w.running >= w.pods):
			s.workloads = append(s.workloads, w)
		case w.running == 0:
			s.waiting = append(s.waiting, w)
		case sizeField != "":
			part := new(*w)
			part.Unstructured = w.DeepCopy()
			_ = unstructured.SetNestedField(part.Object, w.running, "spec", sizeField) // it has a spec
			part.SetAnnotations(labels.Merge(part.GetAnnotations(), labels.Set{manifest.PartialAnnotation: "true"}))
			s.workloads = append(s.workloads, part)
			s.waiting = append(s.waiting, w)
		default:
			// With all its pods it could take the place of others that ran, so it comes right after those.
			partlyRunning = append(partlyRunning, w)
			s.running -= int(w.running)
		}
	}
	s.waiting = append(partlyRunning, s.waiting...)
	slices.SortStableFunc(s.workloads, func(a, b *copied) int {
		aIsDaemonSet := a.kind == daemonSetKind.Name
		bIsDaemonSet := b.kind == daemonSetKind.Name
		switch {
		case aIsDaemonSet && !bIsDaemonSet:
			return -1
		case bIsDaemonSet && !aIsDaemonSet:
			return 1
		}
		return cmp.Or(cmp.Compare(b.maxGPUs, a.maxGPUs), cmp.Compare(b.maxMilliCPU, a.maxMilliCPU))
	})
}

// sizeField returns the field of the spec by which a workload can start with some of its pods and grow later, or "" if
// it has none.
func (w *copied) sizeField() string {
	kind := workload.KindNamed(w.kind)
	switch {
	case kind != nil && kind.AdmittedPerPod:
		return "replicas"
	case w.kind == "Job" && w.meta.Labels[queues.QueueLabel] == "":
		return "parallelism"
	}
	return ""
}

// omissions returns one line for each sort of thing that the scenario does not have.
func (s *draftScenario) omissions() []string {
	lines := []string{"all that places no pod: env values, commands, probes, mounts and most annotations"}
	for _, what := range slices.Sorted(maps.Keys(s.leftOut)) {
		lines = append(lines, fmt.Sprintf("%s (%d)", what, s.leftOut[what]))
	}
	maps.DeleteFunc(s.skipped, func(kind string, _ int) bool { return s.unplayed.Counts[kind] > 0 })
	if len(s.skipped) > 0 {
		lines = append(lines, "kinds that a run does not need: "+display.ByKind(s.skipped))
	}
	if len(s.unplayed.Counts) > 0 {
		lines = append(lines, "what a run does not simulate: "+display.ByKind(s.unplayed.Counts))
	}
	if len(s.denied) > 0 {
		lines = append(lines, "what this account may not list: "+strings.Join(s.denied, ", "))
	}
	return lines
}

// summary returns the text for the user: a table of the groups, and what was copied and left out.
func (s *draftScenario) summary() string {
	rows := []string{"GROUP\tNODES\tCPU\tMEMORY\tGPUS"}
	for _, g := range s.config.NodeGroups {
		gpus := "-"
		if gpu := g.Node.GPU; gpu != nil {
			gpus = fmt.Sprint(gpu.Count, " ", gpu.Type)
		}
		memory := g.Node.Resources.Memory().AsApproximateFloat64() / (1 << 30)
		rows = append(rows,
			fmt.Sprintf("%s\t%d\t%s\t%.0fGi\t%s", g.Name, g.MinSize, g.Node.Resources.Cpu(), memory, gpus))
	}
	kinds, seen := map[string]int{}, sets.New[*item]()
	for _, object := range slices.Concat(s.tenants, s.workloads, s.waiting) {
		if !seen.Has(object.item) {
			seen.Insert(object.item)
			kinds[object.kind]++
		}
	}
	return fmt.Sprintf("%s\nCopied: %s\n\nLeft out:\n  %s\n",
		display.Table(rows), cmp.Or(display.ByKind(kinds), "nothing"), strings.Join(s.omissions(), "\n  "))
}
