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

// group is nodes that are alike.
type group struct {
	builder.NodeGroup
	pool string
	// traits holds its type, zone and spot class. Those that set it apart in its pool go into its name.
	traits [3]string
	nodes  []string
}

// findGroups keeps apart the nodes that differ in any of the selected labels.
func (d *Dump) findGroups(selected sets.Set[string]) (groups []*group) {
	devices, byKey := dra.NewIndex(dra.Objects{Slices: d.slices}, nil), map[string]*group{}
	keys := sets.List(selected.Union(sets.New(corev1.LabelOSStable, corev1.LabelArchStable)))
	slices.SortFunc(d.nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range d.nodes {
		one := &group{NodeGroup: groupOfOne(node, devices.SlicesOf(node.Name)), nodes: []string{node.Name}}
		if !nodepools.IsWorker(node) {
			d.note("nodes of the control plane, or serverless ones")
			continue
		}
		if one.Node.Resources.Cpu().IsZero() || node.DeletionTimestamp != nil {
			d.note("nodes that show no CPU, or are being deleted")
			continue
		}
		ready := placement.ReadyCondition(node).Status
		if node.Spec.Unschedulable || ready == corev1.ConditionFalse || ready == corev1.ConditionUnknown {
			d.note("the state of nodes that are cordoned or not Ready, and now count as healthy")
		}
		one.pool = cmp.Or(nodepools.Of(node), node.Labels[nodegroup.GroupLabel])
		one.traits = [3]string{nodepools.Type(node), nodepools.Zone(node)}
		if nodepools.IsSpot(node) {
			one.traits[2] = "spot"
		}
		if known := byKey[one.key(keys)]; known != nil {
			known.merge(one)
		} else {
			byKey[one.key(keys)], groups = one, append(groups, one)
		}
	}
	name(groups)
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.Name, b.Name) })
	return groups
}

// key leaves out disk, and memory if the machine's type is known. Both vary a little between nodes that are alike.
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
	return fmt.Sprintf("%q %q %q %s", g.pool, g.traits, cmp.Or(g.traits[0], g.shape()), data)
}

func (g *group) shape() string {
	size := g.Node.Resources
	text := fmt.Sprintf("%dcpu-%.0fgi", size.Cpu().Value(), size.Memory().AsApproximateFloat64()/(1<<30))
	if gpu := g.Node.GPU; gpu != nil {
		text += fmt.Sprintf("-%dgpu", gpu.Count)
	}
	return text
}

// merge keeps the labels that all the nodes have, and the most room that any has, so that every pod still fits.
func (g *group) merge(one *group) {
	g.nodes = append(g.nodes, one.nodes...)
	maps.DeleteFunc(g.Node.Labels, func(key, value string) bool {
		other, found := one.Node.Labels[key]
		return !found || other != value
	})
	room := func(g *group) corev1.ResourceList { return quotalib.Subtract(g.Node.Resources, g.Node.Reserved) }
	most := quotalib.Max(room(g), room(one))
	g.Node.Resources = quotalib.Max(g.Node.Resources, one.Node.Resources)
	g.Node.Reserved = quotalib.RemoveZeros(quotalib.Subtract(g.Node.Resources, most))
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func name(groups []*group) {
	base := func(g *group) string { return cmp.Or(g.pool, g.traits[0], g.shape()) }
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

// gpuLabelOf picks one that only groups with GPUs have. cluster-autoscaler never finds another node Ready that has it.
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

// configOf sizes the groups, and gives them one label for their GPUs' type.
func configOf(groups []*group) *builder.Config {
	config := &builder.Config{APIVersion: builder.APIVersion, Kind: "Config", GPULabel: gpuLabelOf(groups)}
	// GKE, EKS and AKS run that admission plugin.
	managed := []string{"cloud.google.com/gke-", "eks.amazonaws.com/", "karpenter.k8s.aws/", "kubernetes.azure.com/"}
	for _, g := range groups {
		for key := range g.Node.Labels {
			config.ExtendedResourceToleration = config.ExtendedResourceToleration || startsWithAny(key, managed)
		}
		// The provider sets it from the type.
		if model := g.Node.Labels[config.GPULabel]; model != "" {
			g.Node.GPU.Type = model
			delete(g.Node.Labels, config.GPULabel)
		}
		g.MinSize, g.MaxSize = len(g.nodes), max(2*len(g.nodes), len(g.nodes)+4)
		config.NodeGroups = append(config.NodeGroups, g.NodeGroup)
	}
	return config
}
