package examples

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
	entries, err := fs.ReadDir(example, ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or[error](err, &fs.PathError{Op: "write", Path: path, Err: fs.ErrExist})
		}
	}
	return os.CopyFS(dir, example)
}
