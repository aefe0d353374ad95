package builder

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/display/typo"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/nodegroup"
)

// maxBudgets is a limit of a configuration.
const maxBudgets = 1_000

// checkBudgets adds the budgets' invalid settings to errs.
func (c *Config) checkBudgets(errs *fieldErrors) {
	if len(c.Budgets) > maxBudgets {
		errs.add("budgets", "%d budgets, and the limit is %d", len(c.Budgets), maxBudgets)
		return
	}
	for i, b := range c.Budgets {
		field := fmt.Sprintf("budgets[%d].", i)
		switch {
		case b.Name == "":
			errs.add(field+"name", "is required")
		case slices.ContainsFunc(c.Budgets[:i], func(earlier nodegroup.Budget) bool { return earlier.Name == b.Name }):
			errs.add(field+"name", "duplicate budget %q", b.Name)
		default:
			errs.check(field+"name", b.Name, validation.IsDNS1123Subdomain(b.Name))
		}
		for j, pattern := range b.Groups {
			checkPattern(fmt.Sprintf("%sgroups[%d]", field, j), pattern, errs)
		}
		if len(b.Limits) == 0 {
			errs.add(field+"limits", "needs at least one limit, such as nodes, pricePerHour or nvidia.com/gpu")
		}
		for _, key := range slices.Sorted(maps.Keys(b.Limits)) {
			if cause := c.whyLimitIsInvalid(&b, key); cause != "" {
				errs.add(field+"limits["+string(key)+"]", "%s", cause)
			}
		}
	}
}

// whyLimitIsInvalid says what is wrong with one limit of a budget, or returns "".
func (c *Config) whyLimitIsInvalid(b *nodegroup.Budget, key corev1.ResourceName) string {
	known := []string{string(nodegroup.Nodes), string(nodegroup.PricePerHour), "cpu", "memory", "ephemeral-storage"}
	_, plain, _ := strings.Cut(string(key), ".")
	limit := b.Limits[key]
	switch {
	case strings.HasPrefix(string(key), "requests.") || strings.HasPrefix(string(key), "limits."):
		return fmt.Sprintf("a budget names a node's resource, and not a quota's key; write %s", plain)
	case !slices.Contains(known, string(key)) && !corehelper.IsExtendedResourceName(key) &&
		!corehelper.IsHugePageResourceName(key) && !dra.IsResource(key):
		if meant := typo.Nearest(string(key), known); meant != "" {
			return fmt.Sprintf("unknown limit; did you mean %q?", meant)
		}
		return fmt.Sprintf("unknown limit; use %s or a name such as nvidia.com/gpu", strings.Join(known, ", "))
	case limit.Sign() < 0:
		return "must not be negative"
	case key == nodegroup.PricePerHour:
		return c.whyPriceIsMissing(b)
	}
	return ""
}

// whyPriceIsMissing names a group that a budget covers and that has no price, or returns "". Of an upstream provider's
// groups it can know only that no rule has a price at all.
func (c *Config) whyPriceIsMissing(b *nodegroup.Budget) string {
	for _, group := range c.NodeGroups {
		if b.Covers(group.Name) && group.Price == nil {
			return fmt.Sprintf("group %s has no price; give it one, or price: 0", group.Name)
		}
	}
	hasPrice := func(rule GroupRule) bool { return rule.Price != nil }
	if c.Upstream != nil && !slices.ContainsFunc(c.Upstream.Groups, hasPrice) {
		return "no group has a price; give prices in upstream.groups"
	}
	return ""
}
