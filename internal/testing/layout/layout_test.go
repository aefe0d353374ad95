package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const module = "github.com/quotamark/quotamark/"

// forbidden lists, for each folder, the import paths that no package in it may depend on, directly or not. A path
// that has no dot in its first element is within this module. Each covers the packages below it too.
var forbidden = map[string][]string{
	// The provider must stay small enough to be compiled into cluster-autoscaler, whose .proto has the same names.
	"cmd/quotamark": {"k8s.io/kubernetes/cmd", "go.etcd.io/etcd/server", "simulator"},
	"builder":       {"cloudprovider/externalgrpc", "simulator"},

	// The provider's layers, from the top down.
	"cloudprovider":      {"builder"},
	"quotaguard":         {"cloudprovider", "builder"},
	"nodegroup":          {"quotaguard"},
	"internal":           {"simulator"},
	"internal/placement": {"quotaguard"},
	"internal/platforms": {"quotaguard", "internal/placement"},
	"internal/queues":    {"quotaguard", "internal/platforms"},
	"internal/admission": {"internal/offline", "builder"},
	"internal/offline":   {"internal/plan"},

	// The engines share the runner and the rules, and know nothing of each other or of plan.
	"simulator":                        {"internal/plan"},
	"simulator/internal/virtual":       {"simulator/internal/live"},
	"simulator/internal/live":          {"simulator/internal/virtual"},
	"simulator/internal/autoscaler":    {"simulator/internal/live", "simulator/internal/virtual"},
	"simulator/internal/runner":        {"simulator/internal/live", "simulator/internal/virtual"},
	"simulator/internal/recorder":      {"simulator/internal/auditor", "simulator/internal/runner"},
	"simulator/internal/report":        {"builder", "simulator/internal/recorder"},
	"simulator/internal/virtual/state": {"simulator/internal/virtual/scheduler", "simulator/internal/virtual/scanner"},

	// The auditor checks the guard with arithmetic of its own.
	"simulator/internal/auditor": {"quotaguard", "internal/placement", "k8s.io/kubernetes/pkg/quota"},
}

func isWithin(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func TestImportsPointOneWay(t *testing.T) {
	const format = `{{.ImportPath}} {{join .Deps " "}}`
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, module+"...").Output()
	testcheck.NoError(t, err)
	unused := sets.KeySet(forbidden)
	for line := range strings.Lines(strings.ReplaceAll(string(listing), module, "")) {
		path, dependencies, _ := strings.Cut(line, " ")
		banned := []string{"k8s.io/autoscaler", "sigs.k8s.io/cluster-autoscaler"}
		for folder, paths := range forbidden {
			if isWithin(path, folder) {
				banned = append(banned, paths...)
				unused.Delete(folder)
			}
		}
		for dependency := range strings.FieldsSeq(dependencies) {
			if slices.ContainsFunc(banned, func(folder string) bool { return isWithin(dependency, folder) }) {
				t.Errorf("%s depends on %s", path, dependency)
			}
		}
	}
	testcheck.Equal(t, "folders in the table that have no package", nil, sets.List(unused))
}
