package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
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

// golden is a case's want.json. Share and Waiting may be left out.
type golden struct {
	Why                      string
	Headroom, Share, Waiting map[string]int
	// Warnings has a substring of each warning.
	Warnings []string
}

func TestGoldenCases(t *testing.T) {
	cases, err := filepath.Glob("testdata/cases/*")
	if err != nil || len(cases) == 0 {
		t.Fatalf("got %d cases and error %v, want at least one", len(cases), err)
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var want golden
			plan := planCase(t, dir, &want)
			got := golden{Why: want.Why, Headroom: plan.headrooms(), Share: map[string]int{}, Waiting: map[string]int{}}
			for _, g := range plan.Groups {
				if g.Share != nil {
					got.Share[g.Name] = *g.Share
				}
			}
			for _, wait := range plan.Waiting {
				if want.Waiting != nil {
					got.Waiting[string(wait.Reason)] += wait.Count
				}
			}
			for _, warning := range plan.Warnings {
				inWarning := func(part string) bool { return strings.Contains(warning, part) }
				if i := slices.IndexFunc(want.Warnings, inWarning); i >= 0 {
					warning = want.Warnings[i]
				}
				got.Warnings = append(got.Warnings, warning)
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", want.Why, diff)
			}
		})
	}
}

// planCase plans a case's files, and reads its want.json.
func planCase[T any](t *testing.T, dir string, want *T) *Plan {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "want.json"))
	if err == nil {
		err = json.Unmarshal(data, want)
	}
	if err != nil {
		t.Fatalf("cannot read want.json: %v", err)
	}
	plan, err := planFiles(t, filepath.Join(dir, "config.yaml"), manifest.Reader{}, filepath.Join(dir, "cluster.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestSharedCases(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(testfiles.Shared(t, "cases"), "*"))
	if err != nil || len(cases) == 0 {
		t.Fatalf("got %d cases and error %v, want at least one", len(cases), err)
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var want struct {
				Headroom map[string]int
				Warning  string
			}
			got := planCase(t, dir, &want)
			if diff := cmp.Diff(want.Headroom, got.headrooms()); diff != "" {
				t.Errorf("headroom (-want +got):\n%s", diff)
			}
			if !strings.Contains(strings.Join(got.Warnings, "\n"), want.Warning) {
				t.Errorf("got the warnings %q, want one with %q", got.Warnings, want.Warning)
			}
		})
	}
}
