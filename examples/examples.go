package examples

import (
	"embed"
	"io/fs"

	"github.com/quotamark/quotamark/internal/cli/newfiles"
)

//go:embed demo starter
var files embed.FS

// Write copies the example with the given name, demo or starter, into a directory. If any of its files already exists
// there, it writes none.
func Write(name, dir string) error {
	example, err := fs.Sub(files, name)
	if err != nil {
		return err
	}
	return newfiles.Write(dir, example)
}
