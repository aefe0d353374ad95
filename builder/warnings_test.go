package builder

import (
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testfiles"
)

func TestWarningsAtLoad(t *testing.T) {
	const twins = "nodeGroups: [{name: a, maxSize: 1}, {name: b, maxSize: 1}]"
	for body, want := range map[string]string{
		"nodeGroups: [{name: g, maxSize: 1, node: {gpu: {type: t4, count: 1}}}]":                            "",
		"nodeGroups: [{name: g, maxSize: 1, node: {gpu: {type: t4, count: 1, resource: example.org/npu}}}]": "does not know example.org/npu as a GPU",
		"nodeGroups: [{name: g, maxSize: 1, node: {resources: {example.org/npu: 1}}}]":                      "",
		"nodeGroups: [{name: g, maxSize: 1, node: {labels: {kubernetes.io/os: windows}}}]":                  "pods that select windows never run",
		"nodeGroups: [{name: g, maxSize: 1, backend: kwok, node: {labels: {kubernetes.io/os: windows}}}]":   "",
		twins + "\nautoscalerFlags: [--balance-similar-node-groups]":                                        "add --balancing-ignore-label=",
		twins + "\nautoscalerFlags: [--balance-similar-nodegroups]":                                         "did you mean --balance-similar-node-groups?",
		twins + "\nautoscalerFlags: [./cluster-autoscaler, --v=4, --expander=random, --nodes=0:1:g]":        "",
	} {
		config, err := Load(testfiles.One(t, "config.yaml", "apiVersion: quotamark/v1\nkind: Config\n"+body), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(config.Warnings(), "\n"); !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%s:\ngot the warnings %q, want %q", body, got, want)
		}
	}
}

func TestABadAutoscalerFlagNamesItsField(t *testing.T) {
	const config = "apiVersion: quotamark/v1\nkind: Config\nnodeGroups: [{name: g, maxSize: 1}]\n" +
		"autoscalerFlags: [--expendable-pods-priority-cutoff=low]"
	_, err := Load(testfiles.One(t, "config.yaml", config), nil)
	testfiles.WantError(t, err, "config.yaml:4", "autoscalerFlags", "expendable-pods-priority-cutoff", "low")
}
