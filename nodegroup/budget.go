package nodegroup

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The keys of a Budget's limits that are not resources of a node.
const (
	// Nodes limits the number of nodes.
	Nodes corev1.ResourceName = "nodes"
	// PricePerHour limits the sum of the nodes' prices.
	PricePerHour corev1.ResourceName = "pricePerHour"
)

// Budget caps the whole nodes of some groups together.
type Budget struct {
	Name string `json:"name"`
	// Groups are patterns for the names of the groups, in which * stands for any text. The default is all groups.
	Groups []string `json:"groups,omitempty"`
	// Limits has the most that those nodes may add up to: in nodes, in pricePerHour, or in an allocatable resource.
	Limits corev1.ResourceList `json:"limits"`
}

// Covers reports whether the budget applies to the group of that name.
func (b *Budget) Covers(group string) bool {
	matchesGroup := func(pattern string) bool { return Matches(pattern, group) }
	return len(b.Groups) == 0 || slices.ContainsFunc(b.Groups, matchesGroup)
}

// BudgetsOf returns the budgets that cover a group.
func BudgetsOf(group string, all []Budget) (covering []*Budget) {
	for i := range all {
		if all[i].Covers(group) {
			covering = append(covering, &all[i])
		}
	}
	return covering
}

// Matches reports whether a shell pattern matches a group's name. Some providers name a group by a path or a URL, so *
// also matches a slash, and it is enough to match what follows the last slash. A malformed pattern matches nothing.
func Matches(pattern, group string) bool {
	matches := func(name string) bool {
		const notASlash = "\x00"
		matched, _ := path.Match(strings.ReplaceAll(pattern, "/", notASlash), strings.ReplaceAll(name, "/", notASlash))
		return matched
	}
	return matches(group) || matches(path.Base(group))
}

// UnusedBudgets warns of each pattern that matches none of the groups, and of each limit on a resource that none of a
// budget's nodes has.
func UnusedBudgets(budgets []Budget, groups []*Spec) (warnings []string) {
	for i := range budgets {
		b := &budgets[i]
		for _, pattern := range b.Groups {
			if !slices.ContainsFunc(groups, func(g *Spec) bool { return Matches(pattern, g.Name) }) {
				const format = "budget %s: %q matches no group; %s"
				warnings = append(warnings, fmt.Sprintf(format, b.Name, pattern, DescribeNames(groups)))
			}
		}
		covered := slices.DeleteFunc(slices.Clone(groups), func(g *Spec) bool { return !b.Covers(g.Name) })
		for _, key := range slices.Sorted(maps.Keys(b.Limits)) {
			if len(covered) > 0 && !slices.ContainsFunc(covered, func(g *Spec) bool { return g.mayHave(key) }) {
				warnings = append(warnings, fmt.Sprintf("budget %s: no node of its groups has %s", b.Name, key))
			}
		}
	}
	return warnings
}

// mayHave reports whether a node of the group may count against a key of a budget. Its devices may count as any
// resource, since their DeviceClasses decide.
func (s *Spec) mayHave(key corev1.ResourceName) bool {
	isUnknown := s.Upstream != nil && s.Upstream.Node == nil
	if key == Nodes || key == PricePerHour || s.HasDevices() || isUnknown {
		return true
	}
	size := s.Template(s.Name).Status.Allocatable[key]
	return !size.IsZero()
}

// DescribeNames lists the first few of the groups' names, for a warning about a pattern.
func DescribeNames(groups []*Spec) string {
	const maxNames = 3
	if len(groups) == 0 {
		return "there are no groups"
	}
	var names []string
	for _, g := range groups[:min(len(groups), maxNames)] {
		names = append(names, g.Name)
	}
	return "groups have names such as " + strings.Join(names, ", ")
}
