// Package newfiles writes files for a user, and never over one that exists.
package newfiles

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write copies a flat set of files into a directory, all or none.
func Write(dir string, files fs.FS) error {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return err
	}
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or[error](err, &fs.PathError{Op: "write", Path: path, Err: fs.ErrExist})
		}
		paths = append(paths, path)
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		paths = append(paths, dir)
	}
	// If a file has appeared meanwhile, which of them are ours is not known.
	if err = os.CopyFS(dir, files); err != nil && !errors.Is(err, fs.ErrExist) {
		for _, path := range paths {
			_ = os.Remove(path) // most were never written
		}
	}
	return err
}
