package manifest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/yamlfile"
)

// isMeantAsObject reports whether a document looks like a Kubernetes object, or a bare list of them. It includes
// malformed ones, such as an object with no kind, so that they cause an error and are not silently skipped.
func isMeantAsObject(d *yamlfile.Document) bool {
	if items, _ := d.Items(); len(items) > 0 {
		return slices.ContainsFunc(items, isMeantAsObject)
	}
	hasKind := d.Text("kind") != ""
	hasVersion := d.Text("apiVersion") != ""
	hasName := d.Text("metadata", "name") != ""
	return (hasKind && (hasVersion || hasName || isList(d, d.Text("kind")))) || (hasVersion && hasName)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// filesUnder lists the .yaml, .yml and .json files under a directory in lexical order, skipping hidden files and
// folders. It fails if there are none. A path that is not a directory is returned as the only file.
func filesUnder(path string) (files []string, err error) {
	if !isDir(path) {
		return []string{path}, nil
	}
	// The trailing slash makes WalkDir follow a root that is a symlink to a directory.
	root := filepath.Clean(path) + string(filepath.Separator)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return yamlfile.FileError(file, err)
		case file != root && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.Type() == fs.ModeSymlink && isDir(file):
			return &yamlfile.Error{
				File:  file,
				Cause: "a link to a folder is not followed; name the folder itself, or move the link",
			}
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = &yamlfile.Error{File: path, Cause: "the folder holds no .yaml, .yml or .json file"}
	}
	return files, err
}
