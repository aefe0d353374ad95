// Package newfiles writes files for a user without ever overwriting an existing one.
package newfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write copies a flat set of files into a directory, which it creates if needed. If any of the files already exists, it
// writes none. If the copy fails, it removes what it has created.
func Write(dir string, files fs.FS) error {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return err
	}
	var newPaths []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		_, err := os.Lstat(path)
		if err == nil {
			return &fs.PathError{Op: "write", Path: path, Err: fs.ErrExist}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		newPaths = append(newPaths, path)
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		newPaths = append(newPaths, dir)
	}
	err = os.CopyFS(dir, files)
	// Do not clean up after ErrExist: another process has created a file meanwhile, and it is not known which.
	if err != nil && !errors.Is(err, fs.ErrExist) {
		for _, path := range newPaths {
			_ = os.Remove(path) // it may never have been written
		}
	}
	return err
}
