package scenario

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Digest returns a hash of the content of every file that a scenario was read from. It reads each file only once,
// however many scenarios name it.
func (l *Loader) Digest(s *Scenario) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.digests == nil {
		l.digests = map[string][]byte{}
	}
	all := sha256.New()
	for _, path := range s.inputs {
		if l.digests[path] == nil {
			digest, err := DigestOf(path)
			if err != nil {
				return "", err
			}
			l.digests[path] = digest
		}
		all.Write(l.digests[path])
	}
	return fmt.Sprintf("%x", all.Sum(nil)), nil
}

// DigestOf returns a hash of a file, or of the files below a directory with their names. It does not depend on where
// the path is.
func DigestOf(root string) ([]byte, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	all := sha256.New()
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		size, err := io.Copy(all, file)
		_, _ = fmt.Fprintf(all, "%q %d\n", path[len(root):], size)
		return err
	})
	return all.Sum(nil), err
}
