package guarded

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/nodegroup"
)

// Rule gives some of a provider's groups a tenant and a price.
type Rule struct {
	// Pattern and Selector say which groups, by their ID and by the labels of their node. Each that is set must match.
	Pattern  string
	Selector labels.Selector

	Tenant  nodegroup.Tenant
	RoundUp bool
	Price   *float64
}

func (r *Rule) matches(group string, nodeLabels labels.Set) bool {
	return (r.Pattern == "" || nodegroup.Matches(r.Pattern, group)) &&
		(r.Selector == nil || r.Selector.Matches(nodeLabels))
}

// firstMatch returns the index of the rule that counts for a group, or -1.
func firstMatch(rules []Rule, group string, nodeLabels labels.Set) int {
	return slices.IndexFunc(rules, func(r Rule) bool { return r.matches(group, nodeLabels) })
}

// unusedRules warns of each rule that counts for none of the groups.
func unusedRules(rules []Rule, groups []*nodegroup.Spec) (warnings []string) {
	used := map[int]bool{}
	for _, group := range groups {
		used[firstMatch(rules, group.Name, group.Labels)] = true
	}
	for i := range rules {
		if !used[i] {
			warnings = append(warnings, fmt.Sprintf("upstream.groups[%d] matches no group, or only those of "+
				"earlier rules; %s", i, nodegroup.DescribeNames(groups)))
		}
	}
	return warnings
}
