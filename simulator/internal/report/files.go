package report

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Files holds the content of some files, by name.
type Files map[string][]byte

// Render returns report.json, report.html and junit.xml.
func (r *Report) Render() (Files, error) {
	return render(map[string]renderer{"report.json": r.json, "report.html": r.html, "junit.xml": r.junit})
}

// RenderJSON returns only report.json.
func (r *Report) RenderJSON() (Files, error) {
	return render(map[string]renderer{"report.json": r.json})
}

func (r *Report) json() ([]byte, error) { return marshalIndented(r) }

// marshalIndented returns indented JSON in which each point of a Series is on one line.
func marshalIndented[T any](value T) ([]byte, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	return append(seriesPoint.ReplaceAll(data, []byte("[$1, $2]")), '\n'), err
}

// seriesPoint matches a point of a Series as MarshalIndent writes it, on four lines. It cannot match inside a JSON
// string, which has no raw line break.
var seriesPoint = regexp.MustCompile(`\[\n +([-+.e\d]+),\n +([-+.e\d]+)\n +\]`)

// renderer returns the content of one file.
type renderer func() ([]byte, error)

// render calls each renderer, and returns the files under the same names.
func render(renderers map[string]renderer) (Files, error) {
	files := Files{}
	for name, renderFile := range renderers {
		data, err := renderFile()
		if err != nil {
			return nil, err
		}
		files[name] = data
	}
	return files, nil
}

// Write writes all of the files into a directory, or none. It never leaves a partial file, and fails if one exists.
func (f Files) Write(dir string) error {
	var written []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		path := filepath.Join(dir, name)
		if err := writeNew(path, f[name]); err != nil {
			for _, path := range written {
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
		written = append(written, path)
	}
	return nil
}

// writeNew writes a file under a temporary name and then renames it. It fails if the path exists.
func writeNew(path string, data []byte) error {
	partial := path + "." + rand.Text() + ".partial"
	err := os.WriteFile(partial, data, 0o644)
	// A file may have been put there during the run.
	if _, statErr := os.Lstat(path); statErr == nil {
		err = &fs.PathError{Op: "write", Path: path, Err: fs.ErrExist}
	}
	if err != nil {
		_ = os.Remove(partial) // it may not exist
		return err
	}
	return os.Rename(partial, path)
}
