package compat

import (
	"encoding/json"
	"fmt"
	"os"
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

func TestAStoredConfigurationOpensWhole(t *testing.T) {
	const path = "testdata/v1/config.yaml"
	config, err := builder.Load(path, nil)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "what is lost", nil, lost(t, path, config))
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
	stored, err := report.Read("testdata/v1")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "what is lost", nil, lost(t, "testdata/v1/report.json", stored))
}

func TestAStoredLedgerOpensWhole(t *testing.T) {
	const path = "testdata/v1/ledger.json"
	stored, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	configMaps := fakeclient.NewSimpleClientset(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "quotamark-ledger"},
		Data:       map[string]string{"ledger.json": string(stored)},
	}).CoreV1().ConfigMaps("kube-system")
	store := ledger.Store{ConfigMaps: configMaps}
	book, err := store.Read(t.Context())
	testcheck.NoError(t, err)
	testcheck.NoError(t, store.Write(t.Context(), book))
	written, err := configMaps.Get(t.Context(), "quotamark-ledger", metav1.GetOptions{})
	testcheck.NoError(t, err)
	migrated, err := ledger.Parse(written)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "grants after a write", book.Grants, migrated.Grants)
	testcheck.Equal(t, "removals after a write", book.Removals, migrated.Removals)
}
