package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testfiles"
)

func planFiles(t testing.TB, configPath string, reader manifest.Reader, paths ...string) (*Plan, error) {
	t.Helper()
	config, err := builder.Load(configPath, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Files(config, reader, paths)
}

func (p *Plan) headrooms() map[string]int {
	byGroup := map[string]int{}
	for _, g := range p.Groups {
		byGroup[g.Name] = g.Headroom
	}
	return byGroup
}

func TestSharedCases(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(testfiles.Shared(t, "cases"), "*"))
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var want struct {
				Headroom map[string]int
				Warning  string
			}
			data, err := os.ReadFile(filepath.Join(dir, "want.json"))
			if err != nil || json.Unmarshal(data, &want) != nil {
				t.Fatalf("cannot read want.json: %v", err)
			}
			got, err := planFiles(t, filepath.Join(dir, "config.yaml"), manifest.Reader{}, filepath.Join(dir, "cluster.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want.Headroom, got.headrooms()); diff != "" {
				t.Errorf("headroom (-want +got):\n%s", diff)
			}
			if !strings.Contains(strings.Join(got.Warnings, "\n"), want.Warning) {
				t.Errorf("no warning mentions %q: %q", want.Warning, got.Warnings)
			}
		})
	}
}
