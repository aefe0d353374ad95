package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestWhatMustNotBeLinked(t *testing.T) {
	const module = "github.com/quotamark/quotamark/"
	for path, banned := range map[string][]string{
		"cmd/quotamark":      {"k8s.io/kubernetes/cmd/", "go.etcd.io/etcd/server", module + "simulator"},
		"builder":            {module + "cloudprovider/externalgrpc", module + "simulator"},
		"cloudprovider":      {module + "builder"},
		"quotaguard/gate":    {module + "cloudprovider"},
		"nodegroup/kubemark": {module + "quotaguard"},
		"simulator/internal/auditor": {
			module + "quotaguard", module + "internal/placement", "k8s.io/kubernetes/pkg/quota",
		},
	} {
		imports := string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", module+path).Output()))
		for _, prefix := range append(banned, "k8s.io/autoscaler") {
			for imported := range strings.FieldsSeq(imports) {
				if strings.HasPrefix(imported, prefix) {
					t.Errorf("%s links %s, want nothing from %s", path, imported, prefix)
				}
			}
		}
	}
}
