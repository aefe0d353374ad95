// Package testfiles writes and locates input files for tests, and checks the errors from reading them.
package testfiles

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// Write writes files, given as content by relative path, into a new temporary directory, and returns its path.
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

// One writes one file into a new temporary directory, and returns the file's path.
func One(t testing.TB, name, content string) string {
	t.Helper()
	return filepath.Join(Write(t, map[string]string{name: content}), name)
}

// InModule returns the absolute form of a path that is relative to the module's root.
func InModule(t testing.TB, path string) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, statErr := os.Stat(filepath.Join(dir, "go.mod")); statErr == nil {
			return filepath.Join(dir, path)
		}
	}
	t.Fatalf("cannot find the module's root: %v", err)
	return ""
}

// Shared returns a path in the directory of third-party samples beside the checkout,
// and skips the test if it is not there.
func Shared(t testing.TB, path string) string {
	t.Helper()
	path = InModule(t, filepath.Join("..", "shared", path))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs third-party samples: %v", err)
	}
	return path
}

// WantError fails the test unless the message of err contains every one of the parts. It stops the test if err is nil.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %q, want one with %q", err, part)
		}
	}
}

// Forms returns variants of a block-style YAML file that must all read the same, such as with CRLF line endings, in
// UTF-16 or as JSON. The key describes the variant.
func Forms(t testing.TB, clean string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf) // the text is valid UTF-8
		return encoded
	}
	var documents []string
	for document := range strings.SplitSeq(clean, "\n---\n") {
		var indented bytes.Buffer
		data, err := yaml.YAMLToJSON([]byte(document))
		if err != nil || json.Indent(&indented, data, "", "\t") != nil {
			t.Fatalf("the clean file is not YAML: %v", err)
		}
		documents = append(documents, strings.ReplaceAll(indented.String(), "/", `\/`))
	}
	const emptyDocuments = "%YAML 1.1\n---\n# only a comment\n---\n\n--- # and another\n"
	return map[string]string{
		"CRLF":                   crlf,
		"CR alone":               "# old\r" + strings.ReplaceAll(clean, "\n", "\r"),
		"a byte-order mark":      "\ufeff" + clean,
		"UTF-16 from PowerShell": utf16(unicode.LittleEndian),
		"big-endian UTF-16":      utf16(unicode.BigEndian),
		"JSON":                   strings.Join(documents, "\n"),
		"empty documents":        emptyDocuments + clean + "\n...\n---\n",
		"unquoted numbers":       regexp.MustCompile(`"([0-9.]+)"`).ReplaceAllString(clean, "$1"),
		"no final newline":       strings.TrimSpace(clean),
	}
}
