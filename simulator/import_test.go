package simulator

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func TestAnImportThatFailsWritesNothing(t *testing.T) {
	const node = "{apiVersion: v1, kind: Node, metadata: {name: n}, spec: {taints: [{key: own, effect: NoExecute}]}, " +
		"status: {capacity: {cpu: 8}}}"
	importInto := func(dir, document string) (string, error) {
		return Import(t.Context(), dir, ImportOptions{Files: []string{"-"}, Stdin: strings.NewReader(document)})
	}
	for document, want := range map[string]string{
		"{apiVersion: v1, kind: Namespace, metadata: {name: a}}": "there is no worker node",
		strings.Replace(node, "cpu: 8", "cpu: many", 1):          "standard input:1: status.capacity.cpu",
		strings.Replace(node, "key: own", "key: 'o w n'", 1):     "no valid scenario: config.yaml",
	} {
		dir := filepath.Join(t.TempDir(), "new")
		_, err := importInto(dir, document)
		testfiles.WantError(t, err, want)
		_, err = os.Stat(dir)
		testcheck.Is(t, "the directory", os.ErrNotExist, err)
	}
	dir := testfiles.Write(t, map[string]string{"scenario.yaml": "mine"})
	_, err := importInto(dir, node)
	testcheck.Is(t, "over a file", os.ErrExist, err)
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	testcheck.Equal(t, "the files", []string{filepath.Join(dir, "scenario.yaml")}, left)
}

func TestAnImportStopsWhileItsInputDoesNot(t *testing.T) {
	stdin, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := filepath.Join(t.TempDir(), "new")
	_, err := Import(ctx, dir, ImportOptions{Files: []string{"-"}, Stdin: stdin})
	testfiles.WantError(t, err, "interrupted")
	_, err = os.Stat(dir)
	testcheck.Is(t, "the directory", os.ErrNotExist, err)
}
