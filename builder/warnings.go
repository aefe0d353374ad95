package builder

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/display/typo"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// Warnings lists the settings of a valid configuration that will not have the effect that they ask for.
func (c *Config) Warnings() []string {
	var warnings []string
	specs := c.Specs()
	for _, spec := range specs {
		for _, warning := range []string{gpuWarning(spec, c.gpuLabel()), osWarning(spec)} {
			if warning != "" {
				warnings = append(warnings, "group "+spec.Name+": "+warning)
			}
		}
	}
	warnings = append(warnings, priceWarnings(c.NodeGroups)...)
	// An upstream provider's groups are known only at run time, and the guard then warns of these.
	if c.Upstream == nil {
		warnings = append(warnings, nodegroup.UnusedBudgets(c.Budgets, specs)...)
	}
	return slices.Concat(warnings, flagTypos(c.AutoscalerFlags), balancingWarnings(c.AutoscalerFlags, specs))
}

// gpuWarning warns of a group whose nodes have the GPU label but no resource that cluster-autoscaler knows as a GPU,
// since it treats such nodes as unready. It returns "" if there is nothing to warn of.
func gpuWarning(spec *nodegroup.Spec, gpuLabel string) string {
	if _, labelled := spec.Labels[gpuLabel]; !labelled {
		return ""
	}
	var devices []string
	for _, name := range slices.Sorted(maps.Keys(spec.Resources)) {
		size := spec.Resources[name]
		if slices.Contains(resources.KnownGPUs, string(name)) && !size.IsZero() {
			return ""
		}
		if corehelper.IsExtendedResourceName(name) && !size.IsZero() {
			devices = append(devices, string(name))
		}
	}
	const effect = "so it holds nodes with the label %s unready for ever; "
	if len(devices) == 0 {
		return fmt.Sprintf("cluster-autoscaler finds no GPU on its node, "+effect+
			"add node.gpu, or remove the label", gpuLabel)
	}
	return fmt.Sprintf("cluster-autoscaler does not know %s as a GPU, "+effect+
		"give it in node.resources without that label, or use one of %s",
		strings.Join(devices, " or "), gpuLabel, strings.Join(resources.KnownGPUs, ", "))
}

// priceWarnings warns if only some groups have a price, since the others then count as free.
func priceWarnings(groups []NodeGroup) []string {
	var unpriced []string
	for _, group := range groups {
		if group.Price == nil {
			unpriced = append(unpriced, group.Name)
		}
	}
	if len(unpriced) == 0 || len(unpriced) == len(groups) {
		return nil
	}
	const format = "groups such as %s have no price, and count as free beside the others; give each one, or price: 0"
	return []string{fmt.Sprintf(format, unpriced[0])}
}

// osWarning warns of a kubemark group that asks for an OS other than Linux, which a hollow kubelet cannot report. It
// returns "" if there is nothing to warn of.
func osWarning(spec *nodegroup.Spec) string {
	if os := spec.Labels[corev1.LabelOSStable]; spec.Backend == Kubemark && os != "" && os != "linux" {
		return fmt.Sprintf("a hollow kubelet labels its Node %s=linux, so pods that select %s never run there; "+
			"use backend kwok", corev1.LabelOSStable, os)
	}
	return ""
}

// flagTypos warns of each ignored autoscaler flag whose name is close to one that the guard reads.
func flagTypos(commandLine []string) (warnings []string) {
	known := caoptions.Names()
	for _, word := range caoptions.Split(commandLine) {
		flag, isFlag := strings.CutPrefix(word, "--")
		name, _, _ := strings.Cut(strings.ReplaceAll(flag, "_", "-"), "=")
		if meant := typo.Nearest(name, known); isFlag && meant != "" && meant != name {
			warning := fmt.Sprintf("autoscalerFlags: --%s is ignored; did you mean --%s?", name, meant)
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// balancingWarnings warns if cluster-autoscaler would balance some groups, were it not that their group labels differ.
func balancingWarnings(commandLine []string, specs []*nodegroup.Spec) []string {
	options, _ := caoptions.Parse(commandLine) // Validate reports the error
	if len(options.BalancingLabels) > 0 || slices.Contains(options.BalancingIgnoredLabels, nodegroup.GroupLabel) {
		return nil
	}
	options.BalancingIgnoredLabels = append(options.BalancingIgnoredLabels, nodegroup.GroupLabel)
	templates := make([]*corev1.Node, len(specs))
	for i, spec := range specs {
		templates[i] = spec.Template(spec.Name)
	}
	similar := options.SimilarSets(templates)
	if len(similar) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"cluster-autoscaler cannot balance groups such as %s and %s, since their label %s differs; "+
			"add --balancing-ignore-label=%[3]s",
		specs[similar[0][0]].Name, specs[similar[0][1]].Name, nodegroup.GroupLabel)}
}
