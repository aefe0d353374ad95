package builder

import (
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func TestWarningsAtLoad(t *testing.T) {
	const twins = "nodeGroups: [{name: a, maxSize: 1}, {name: b, maxSize: 1}]"
	group := func(fields string) string { return "nodeGroups: [{name: g, maxSize: 1, " + fields + "}]" }
	flags := func(list string) string { return twins + "\nautoscalerFlags: [" + list + "]" }
	for _, c := range []struct{ body, want string }{
		{group("node: {gpu: {type: t4, count: 1}}"), ""},
		{
			group("node: {gpu: {type: t4, count: 1, resource: example.org/npu}}"),
			"does not know example.org/npu as a GPU",
		},
		{group("node: {resources: {example.org/npu: 1}}"), ""},
		{group("node: {labels: {kubernetes.io/os: windows}}"), "pods that select windows never run"},
		{group("backend: kwok, node: {labels: {kubernetes.io/os: windows}}"), ""},
		{flags("--balance-similar-node-groups"), "add --balancing-ignore-label="},
		{flags("--balance-similar-nodegroups"), "did you mean --balance-similar-node-groups?"},
		{flags("./cluster-autoscaler, --v=4, --expander=random, --nodes=0:1:g"), ""},
	} {
		config, err := Load(testfiles.One(t, "config.yaml", "apiVersion: quotamark/v1\nkind: Config\n"+c.body), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(config.Warnings(), "\n"); !strings.Contains(got, c.want) || (c.want == "" && got != "") {
			t.Errorf("%s:\ngot the warnings %q, want %q", c.body, got, c.want)
		}
	}
}

func TestABadAutoscalerFlagNamesItsField(t *testing.T) {
	const config = "apiVersion: quotamark/v1\nkind: Config\nnodeGroups: [{name: g, maxSize: 1}]\n" +
		"autoscalerFlags: [--expendable-pods-priority-cutoff=low]"
	_, err := Load(testfiles.One(t, "config.yaml", config), nil)
	testfiles.WantError(t, err, "config.yaml:4", "autoscalerFlags", "expendable-pods-priority-cutoff", "low")
}
