package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	quotalib "k8s.io/apiserver/pkg/quota/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/platforms/nodepools"
	"github.com/quotamark/quotamark/nodegroup"
)

// maxNameLength leaves room for a number that tells two groups apart.
const maxNameLength = 48

// group is a set of equivalent nodes, which becomes one node group.
type group struct {
	builder.NodeGroup
	// pool is the name of the cloud's node pool, if the nodes have one.
	pool string
	// traits holds the instance type, the zone, and "spot" for spot nodes, at the indexes below. Those that set the
	// group apart within its pool go into its name.
	traits [3]string
	nodes  []string
}

// The indexes of group.traits.
const (
	traitType = iota
	traitZone
	traitSpot
)

// findGroups partitions the worker nodes into named groups, sorted by name. Nodes share a group if they have the same
// pool, traits, size and taints, and agree on all the selected labels.
func (d *Dump) findGroups(selected sets.Set[string]) (groups []*group) {
	devices := dra.NewIndex(dra.Objects{Slices: d.slices}, nil)
	byKey := map[string]*group{}
	keys := sets.List(selected.Union(sets.New(corev1.LabelOSStable, corev1.LabelArchStable)))
	slices.SortFunc(d.nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range d.nodes {
		one := &group{NodeGroup: groupOfOne(node, devices.SlicesOf(node.Name)), nodes: []string{node.Name}}
		if !nodepools.IsWorker(node) {
			d.countLeftOut("nodes of the control plane, or serverless ones")
			continue
		}
		if one.Node.Resources.Cpu().IsZero() || node.DeletionTimestamp != nil {
			d.countLeftOut("nodes that show no CPU, or are being deleted")
			continue
		}
		ready := placement.ReadyCondition(node).Status
		if node.Spec.Unschedulable || ready == corev1.ConditionFalse || ready == corev1.ConditionUnknown {
			d.countLeftOut("the state of nodes that are cordoned or not Ready, and now count as healthy")
		}
		one.pool = cmp.Or(nodepools.Of(node), node.Labels[nodegroup.GroupLabel])
		one.traits[traitType] = nodepools.Type(node)
		one.traits[traitZone] = nodepools.Zone(node)
		if nodepools.IsSpot(node) {
			one.traits[traitSpot] = "spot"
		}
		if known := byKey[one.key(keys)]; known != nil {
			known.merge(one)
		} else {
			byKey[one.key(keys)] = one
			groups = append(groups, one)
		}
	}
	assignNames(groups)
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.Name, b.Name) })
	return groups
}

// key returns a string that is equal for nodes of the same group. It ignores disk, and compares memory only in whole
// GiB and only if the instance type is unknown, since both vary a little between equivalent nodes.
func (g *group) key(selected []string) string {
	exact := g.Node.Resources.DeepCopy()
	delete(exact, corev1.ResourceEphemeralStorage)
	delete(exact, corev1.ResourceMemory)
	values := labels.Set{}
	for _, key := range selected {
		if value, found := g.Node.Labels[key]; found {
			values[key] = value
		}
	}
	// These types always marshal.
	data, _ := json.Marshal(builder.NodeGroup{Tenant: g.Tenant, Isolate: g.Isolate, Node: builder.Node{
		Resources: exact, GPU: g.Node.GPU, Labels: values, Taints: g.Node.Taints,
	}})
	return fmt.Sprintf("%q %q %q %s", g.pool, g.traits, cmp.Or(g.traits[traitType], g.shape()), data)
}

// shape describes the nodes' size, as in 8cpu-32gi-2gpu.
func (g *group) shape() string {
	size := g.Node.Resources
	text := fmt.Sprintf("%dcpu-%.0fgi", size.Cpu().Value(), size.Memory().AsApproximateFloat64()/(1<<30))
	if gpu := g.Node.GPU; gpu != nil {
		text += fmt.Sprintf("-%dgpu", gpu.Count)
	}
	return text
}

// merge adds the nodes of one to g. It keeps the labels that all the nodes share, and the largest allocatable of each
// resource, so that every pod still fits.
func (g *group) merge(one *group) {
	g.nodes = append(g.nodes, one.nodes...)
	maps.DeleteFunc(g.Node.Labels, func(key, value string) bool {
		other, found := one.Node.Labels[key]
		return !found || other != value
	})
	allocatable := func(g *group) corev1.ResourceList { return quotalib.Subtract(g.Node.Resources, g.Node.Reserved) }
	maxAllocatable := quotalib.Max(allocatable(g), allocatable(one))
	g.Node.Resources = quotalib.Max(g.Node.Resources, one.Node.Resources)
	g.Node.Reserved = quotalib.RemoveZeros(quotalib.Subtract(g.Node.Resources, maxAllocatable))
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// assignNames names each group after its pool, or else its instance type or size. Groups that would share a name get
// the traits in which they differ and, if that is not enough, a number.
func assignNames(groups []*group) {
	base := func(g *group) string { return cmp.Or(g.pool, g.traits[traitType], g.shape()) }
	taken := sets.New[string]()
	for _, g := range groups {
		parts := []string{base(g)}
		for i, trait := range g.traits {
			differs := func(other *group) bool { return base(other) == base(g) && other.traits[i] != trait }
			if slices.ContainsFunc(groups, differs) {
				parts = append(parts, trait)
			}
		}
		text := notInAName.ReplaceAllString(strings.ToLower(strings.Join(parts, "-")), "-")
		text = cmp.Or(strings.Trim(text[:min(len(text), maxNameLength)], "-"), "pool")
		g.Name = text
		for n := 2; taken.Has(g.Name); n++ {
			g.Name = fmt.Sprintf("%s-%d", text, n)
		}
		taken.Insert(g.Name)
	}
}

// gpuLabelOf picks the label for the GPUs' type: the first known one that is in use, and only on groups with a GPU
// resource. cluster-autoscaler never counts a node as Ready that has the label and no such resource.
func gpuLabelOf(groups []*group) string {
	for _, key := range gpuTypeLabels {
		isWrong := func(g *group) bool {
			value, has := g.Node.Labels[key]
			return has && (value == "" || g.Node.GPU == nil || g.Node.GPU.Driver != "")
		}
		isUsed := slices.ContainsFunc(groups, func(g *group) bool { return g.Node.Labels[key] != "" })
		if isUsed && !slices.ContainsFunc(groups, isWrong) {
			return key
		}
	}
	return "quotamark/gpu-type"
}

// configOf returns the configuration for the groups. Each has its current size as its minimum, and may grow to twice
// that, or by at least 4 nodes.
func configOf(groups []*group) *builder.Config {
	config := &builder.Config{APIVersion: builder.APIVersion, Kind: "Config", GPULabel: gpuLabelOf(groups)}
	// GKE, EKS and AKS, which these labels identify, run the ExtendedResourceToleration admission plugin.
	managed := []string{"cloud.google.com/gke-", "eks.amazonaws.com/", "karpenter.k8s.aws/", "kubernetes.azure.com/"}
	for _, g := range groups {
		for key := range g.Node.Labels {
			config.ExtendedResourceToleration = config.ExtendedResourceToleration || startsWithAny(key, managed)
		}
		// The provider sets the GPU label from the type.
		if model := g.Node.Labels[config.GPULabel]; model != "" {
			g.Node.GPU.Type = model
			delete(g.Node.Labels, config.GPULabel)
		}
		g.MinSize = len(g.nodes)
		g.MaxSize = max(2*len(g.nodes), len(g.nodes)+4)
		config.NodeGroups = append(config.NodeGroups, g.NodeGroup)
	}
	return config
}
