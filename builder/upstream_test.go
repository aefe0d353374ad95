package builder

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func loadFields(t *testing.T, fields string, nodes ...string) (*Config, error) {
	return Load(testfiles.One(t, "c.yaml", "apiVersion: quotamark/v1\nkind: Config\n"+fields), nil, nodes...)
}

func TestABadUpstreamOrBudgetNamesItsField(t *testing.T) {
	const groups, aws = "nodeGroups: [{name: g, maxSize: 1}]\n", "upstream: {provider: aws}\n"
	rule := func(text string) string { return "upstream: {provider: aws, groups: [{" + text + "}]}" }
	for fields, want := range map[string]string{
		groups + aws:   "c.yaml:4: upstream: ",
		"upstream: {}": "upstream: give either provider",
		"upstream: {provider: aws, address: 'a:1'}":     "upstream: give either provider",
		"upstream: {provider: quotamark}":               "upstream.provider: name the provider of the real nodes",
		"upstream: {address: cloud}":                    "upstream.address: want HOST:PORT",
		"upstream: {address: 'a:1', cert: c}":           "upstream.cert: cert, key and cacert go together",
		"upstream: {address: 'a:1', holdTimeout: 0s}":   "upstream.holdTimeout: must be at least 1s",
		rule("price: 1"):                                "upstream.groups[0].match: needs match or selector",
		rule("match: '['"):                              `upstream.groups[0].match: "[" is not a valid pattern`,
		rule("match: a, tenant: null"):                  "upstream.groups[0].tenant: ",
		rule("match: a, price: -1"):                     "upstream.groups[0].price: ",
		aws + "mode: audit":                             "mode: ",
		aws + "failurePolicy: ignore":                   "failurePolicy: ",
		aws + "budgets: [{name: b}]":                    "budgets[0].limits: needs at least one limit",
		aws + "budgets: [{limits: {nodes: 1}}]":         "budgets[0].name: is required",
		aws + "budgets: [{name: b, limits: {node: 1}}]": `did you mean "nodes"`,

		aws + "budgets: [{name: b, limits: {nodes: -1}}]":          "budgets[0].limits.nodes: -1 is negative",
		aws + "budgets: [{name: b, limits: {requests.cpu: 1}}]":    "write cpu",
		aws + "budgets: [{name: b, limits: {pricePerHour: 1}}]":    "no group has a price",
		groups + "budgets: [{name: b, limits: {pricePerHour: 1}}]": "group g has no price",
	} {
		_, err := loadFields(t, fields)
		testfiles.WantError(t, err, want)
	}
}

func TestAnUpstreamProviderGetsTheNodesFlagsAndItsOwnFile(t *testing.T) {
	config, err := loadFields(t, "upstream: {provider: aws, cloudConfig: aws.conf}", "1:10:arn:aws:asg")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "groups", 0, len(config.NodeGroups))
	testcheck.Equal(t, "the path is relative to the file", true, filepath.IsAbs(config.Upstream.CloudConfig))
	testfiles.WantError(t, config.RequireSimulated("plan -f"), "c.yaml:3: upstream: plan -f needs nodeGroups")
}

func TestABudgetThatMatchesNoGroupGetsAWarning(t *testing.T) {
	config, err := loadFields(t, "nodeGroups: [{name: g, maxSize: 1}]\n"+
		"budgets: [{name: b, groups: [a100-*], limits: {nodes: 1}}]")
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the warnings", strings.Join(config.Warnings(), "\n"), `budget b: "a100-*" matches no group`)
}
