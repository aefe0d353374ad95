package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/quotamark/quotamark/internal/yamlfile"
)

// Read reads the report in a run's directory, or a report.json itself.
func Read(path string) (*Report, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "report.json")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, yamlfile.FileError(path, err)
	}
	defer func() { _ = file.Close() }()
	r := &Report{}
	if err := json.NewDecoder(file).Decode(r); err != nil {
		return nil, &yamlfile.Error{File: path, Cause: "not a report: " + err.Error()}
	}
	switch {
	case r.APIVersion != APIVersion || r.Kind != "Report":
		cause := fmt.Sprintf("want a Report of %s, got %q of %q", APIVersion, r.Kind, r.APIVersion)
		return nil, &yamlfile.Error{File: path, Field: "apiVersion", Cause: cause}
	case slices.Contains(r.Groups, nil):
		return nil, &yamlfile.Error{File: path, Field: "groups", Cause: "an entry is null"}
	case slices.Contains(r.Tenants, nil):
		return nil, &yamlfile.Error{File: path, Field: "tenants", Cause: "an entry is null"}
	}
	return r, nil
}
