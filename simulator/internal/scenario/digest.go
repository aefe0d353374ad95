package scenario

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// Digest returns a hash of the content of every file that a scenario was read from. It reads a file again only if
// its size or its time has changed.
func (l *Loader) Digest(s *Scenario) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.digests == nil {
		l.digests = map[string][]byte{}
	}
	all := sha256.New()
	for _, path := range s.inputs {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		version := fmt.Sprint(path, info.Size(), info.ModTime())
		if l.digests[version] == nil || info.IsDir() {
			if l.digests[version], err = DigestOf(path); err != nil {
				return "", err
			}
		}
		all.Write(l.digests[version])
	}
	return fmt.Sprintf("%x", all.Sum(nil)), nil
}

// sweepOutput matches the files that a sweep writes, which may be below a directory of manifests.
var sweepOutput = regexp.MustCompile(`/(run-\d+/[^/]+|sweep\.(json|html))$`)

// DigestOf returns a hash of a file, or of the files below a directory with their names. It does not depend on where
// the path is.
func DigestOf(root string) ([]byte, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	all := sha256.New()
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		info, statErr := os.Stat(path)
		if err != nil || statErr != nil || !info.Mode().IsRegular() || sweepOutput.MatchString(path[len(root):]) {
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
