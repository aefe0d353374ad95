package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fakeclient "k8s.io/client-go/kubernetes/fake"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// lost lists what a stored file has and the value that was read from it lacks.
func lost[T any](t *testing.T, path string, value T) []string {
	t.Helper()
	stored, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	written, err := json.Marshal(value)
	testcheck.NoError(t, err)
	return sets.List(leaves(t, stored).Difference(leaves(t, written)))
}

// leaves returns each scalar of a YAML or JSON document, with its path.
func leaves(t *testing.T, data []byte) sets.Set[string] {
	t.Helper()
	var document any
	testcheck.NoError(t, yaml.Unmarshal(data, &document))
	found := sets.New[string]()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			found.Insert(fmt.Sprint(path, "=", value))
		}
	}
	walk("", document)
	return found
}

// releases names the folder of each release's files: the first of the format quotamark/v1, and the last release.
var releases = []string{"testdata/v1", "testdata/9b1cfc9"}

func TestAStoredConfigurationOpensWhole(t *testing.T) {
	for _, dir := range releases {
		path := dir + "/config.yaml"
		config, err := builder.Load(path, nil)
		testcheck.NoError(t, err)
		testcheck.Equal(t, "what is lost of "+path, nil, lost(t, path, config))
	}
}

func TestAStoredScenarioWithAReplayOpensWhole(t *testing.T) {
	const path = "testdata/9b1cfc9/scenario.yaml"
	loaded, err := scenario.Load(path, nil)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "what is lost", nil, lost(t, path, loaded.File))
}

func TestAStoredScenarioOpensWhole(t *testing.T) {
	const path = "testdata/v1/scenario.yaml"
	loaded, err := scenario.Load(path, nil)
	testcheck.NoError(t, err)
	// A count is read from two forms, and has no JSON of its own.
	counts := []string{
		".steps[3].expect.nodes=2", ".steps[3].expect.pending.max=1", ".steps[3].expect.running.min=2",
		".steps[3].expect.succeeded=0",
	}
	testcheck.Equal(t, "what is lost", counts, lost(t, path, loaded.File))
	e := loaded.Steps[3].Expect
	testcheck.Equal(t, "the counts", "2 0 to 1 at least 2 0", fmt.Sprint(e.Nodes, e.Pending, e.Running, e.Succeeded))
	var objects []string
	for _, object := range slices.Concat(loaded.Objects...) {
		objects = append(objects, object.String())
	}
	testcheck.Equal(t, "its objects", []string{
		"Namespace vision", "ResourceQuota vision/gpus",
		"Pod vision/train-0", "Pod vision/train-1", "Pod vision/train-2", "Pod vision/train-0",
	}, objects)
}

func TestAStoredReportOpensWhole(t *testing.T) {
	for _, dir := range releases {
		stored, err := report.Read(dir)
		testcheck.NoError(t, err)
		testcheck.Equal(t, "what is lost of "+dir, nil, lost(t, dir+"/report.json", stored))
	}
}

// migrateLedger reads a stored ledger and writes it again. It returns what was read, and the JSON that was written.
func migrateLedger(t *testing.T, path string) (*ledger.Ledger, json.RawMessage) {
	t.Helper()
	stored, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	configMaps := fakeclient.NewSimpleClientset(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "quotamark-ledger"},
		Data:       map[string]string{"ledger.json": string(stored)},
	}).CoreV1().ConfigMaps("kube-system")
	store := ledger.Store{ConfigMaps: configMaps}
	read, err := store.Read(t.Context())
	testcheck.NoError(t, err)
	testcheck.NoError(t, store.Write(t.Context(), read))
	written, err := configMaps.Get(t.Context(), "quotamark-ledger", metav1.GetOptions{})
	testcheck.NoError(t, err)
	migrated, err := ledger.Parse(written)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "grants after a write", read.Grants, migrated.Grants)
	testcheck.Equal(t, "removals after a write", read.Removals, migrated.Removals)
	return read, json.RawMessage(written.Data["ledger.json"])
}

func TestAV1LedgerIsMigratedWhole(t *testing.T) {
	const path = "testdata/v1/ledger.json"
	read, written := migrateLedger(t, path)
	testcheck.Contains(t, "the written ledger", string(written), `"quotamark/v2"`)
	asV1 := struct {
		APIVersion string           `json:"apiVersion"`
		Grants     []ledger.Grant   `json:"grants"`
		Removals   []ledger.Removal `json:"removals"`
	}{"quotamark/v1", read.Grants, read.Removals}
	testcheck.Equal(t, "what is lost", nil, lost(t, path, asV1))
}

func TestAV2LedgerOpensWhole(t *testing.T) {
	const path = "testdata/9b1cfc9/ledger.json"
	read, written := migrateLedger(t, path)
	testcheck.Equal(t, "what is lost", nil, lost(t, path, written))
	testcheck.Equal(t, "granted names and removals", [2]int{24_900, 4}, [2]int{
		len(read.Grants[0].Names), len(read.Removals),
	})
	group := &nodegroup.Spec{Name: "pool", Backend: "kwok", Tenant: nodegroup.Tenant{Namespace: "vision"}}
	testcheck.Equal(t, "the digest of the grant's group", read.Grants[0].Digest, ledger.DigestOf(group))
}

// TestTheExamplesOfTheLastReleaseStillBuild holds the Go API to what that release has shown of it.
func TestTheExamplesOfTheLastReleaseStillBuild(t *testing.T) {
	dirs, err := filepath.Glob("testdata/9b1cfc9/examples/*")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "packages with Examples", 12, len(dirs))
	// go vet type-checks a package's tests. Only one of its analyzers is named, which turns the others off.
	arguments := []string{"vet", "-printf"}
	for _, dir := range dirs {
		arguments = append(arguments, "./"+dir)
	}
	if output, err := exec.CommandContext(t.Context(), "go", arguments...).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
