// Package testfiles gives tests files to read.
package testfiles

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Write puts files, by name, into a new temporary folder and returns it.
func Write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// One writes one file and returns its path.
func One(t testing.TB, name, content string) string {
	t.Helper()
	return filepath.Join(Write(t, map[string]string{name: content}), name)
}

// InModule returns a path from the module's root.
func InModule(t testing.TB, path string) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return filepath.Join(dir, path)
		}
	}
	t.Fatalf("cannot find the module's root: %v", err)
	return ""
}

// Shared returns a path in the folder of third-party samples beside the checkout,
// and skips the test if it is not there.
func Shared(t testing.TB, path string) string {
	t.Helper()
	path = InModule(t, filepath.Join("..", "shared", path))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs third-party samples: %v", err)
	}
	return path
}

// WantError fails the test unless err holds every one of the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}
