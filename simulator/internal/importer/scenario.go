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

// Write makes a scenario in an empty directory, checks that it can be read back, and returns what it has made and
// left out. If it fails, the directory is to be thrown away.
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

// arrangement is a dump as a scenario has it.
type arrangement struct {
	*Dump
	config *builder.Config
	// workloads has the pods that ran. waiting comes later, so that it cannot take their quota.
	tenants, workloads, waiting []*copied
	nodeCount, running          int
	hasPods                     bool
}

func (d *Dump) arrange() (*arrangement, error) {
	c := &copier{Dump: d, classes: map[key]runtime.Object{}, selected: sets.New[string]()}
	c.findAnnotations()
	c.findPods()
	if err := c.findClasses(); err != nil {
		return nil, err
	}
	s, roots := &arrangement{Dump: d}, map[*item]*copied{}
	var all []*copied
	for _, it := range d.items {
		s.hasPods = s.hasPods || it.kind == podKind.Name
		if why := c.whyNotCopied(it); why != "" {
			d.note(why)
			continue
		}
		out, err := c.copy(it)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", it.kind, klog.KRef(it.namespace, it.name), err)
		}
		switch {
		case it.makesPods:
			all, roots[it] = append(all, out), out
		case it.isOverspent:
			// It must not keep out the pods that ran.
			s.waiting = append(s.waiting, out)
		default:
			s.tenants = append(s.tenants, out)
		}
	}
	groups, nodes := d.findGroups(c.selected), sets.New[string]()
	for _, g := range groups {
		nodes.Insert(g.nodes...)
	}
	if s.config, s.nodeCount = configOf(groups), len(nodes); len(nodes) == 0 {
		return nil, errors.New("there is no worker node to make a group of; the dump needs the nodes, " +
			"as from kubectl get nodes,ns,quota,deploy,rs,sts,ds,jobs,pods -A -o yaml")
	}
	s.split(s.countRunning(all, roots, nodes))
	return s, nil
}

// countRunning leaves out the workloads that ran only on nodes of no group, as the control plane's own do.
func (s *arrangement) countRunning(all []*copied, roots map[*item]*copied, grouped sets.Set[string]) []*copied {
	others, elsewhere := sets.New[string](), sets.New[*copied]()
	for _, node := range s.nodes {
		others.Insert(node.Name)
	}
	for _, it := range s.items {
		switch root := roots[s.rootOf(it)]; {
		case root == nil:
		case grouped.Has(it.node):
			// A rollout has more pods than its workload wants.
			if root.running < root.pods || workload.Named(root.kind) == nil {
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
			s.note("workloads that ran only on nodes which are left out")
		}
		return isLeftOut
	})
}

// split orders the workloads so that their pods pack well: DaemonSets, and then the largest. A queue's go by age.
func (s *arrangement) split(all []*copied) {
	slices.SortStableFunc(all, func(a, b *copied) int {
		return a.meta.CreationTimestamp.Compare(b.meta.CreationTimestamp.Time)
	})
	var partlyRunning []*copied
	for _, w := range all {
		switch sizeField := w.sizeField(); {
		case !s.hasPods || w.kind == daemonSetKind.Name || (w.running > 0 && w.running >= w.pods):
			s.workloads = append(s.workloads, w)
		case w.running == 0:
			s.waiting = append(s.waiting, w)
		case sizeField != "":
			part := &copied{w.item, w.DeepCopy(), w.running, w.size}
			_ = unstructured.SetNestedField(part.Object, w.running, "spec", sizeField) // it has a spec
			part.SetAnnotations(labels.Merge(part.GetAnnotations(), labels.Set{manifest.PartialAnnotation: "true"}))
			s.workloads, s.waiting = append(s.workloads, part), append(s.waiting, w)
		default:
			// With all its pods it could take the place of others that ran, so it comes right after those.
			partlyRunning, s.running = append(partlyRunning, w), s.running-int(w.running)
		}
	}
	s.waiting = append(partlyRunning, s.waiting...)
	slices.SortStableFunc(s.workloads, func(a, b *copied) int {
		if aIs, bIs := a.kind == daemonSetKind.Name, b.kind == daemonSetKind.Name; aIs != bIs {
			return map[bool]int{true: -1, false: 1}[aIs]
		}
		return slices.Compare(b.size[:], a.size[:])
	})
}

// sizeField names the field of the spec by which a workload can start with some of its pods, and grow later.
func (w *copied) sizeField() string {
	switch kind := workload.Named(w.kind); {
	case kind != nil && kind.OneByOne:
		return "replicas"
	case w.kind == "Job" && w.meta.Labels[queues.QueueLabel] == "":
		return "parallelism"
	}
	return ""
}

// omissions says what the scenario does not have.
func (s *arrangement) omissions() []string {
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

func (s *arrangement) summary() string {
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
