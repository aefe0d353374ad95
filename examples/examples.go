package examples

import (
	"embed"
	"io/fs"

	"github.com/quotamark/quotamark/internal/cli/newfiles"
)

//go:embed demo starter
var files embed.FS

// Write copies an example, demo or starter, into a directory. If one of its files
// is there already, it writes none.
func Write(name, dir string) error {
	example, err := fs.Sub(files, name)
	if err != nil {
		return err
	}
	return newfiles.Write(dir, example)
}
