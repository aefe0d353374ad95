package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

const (
	maxObjects  = 2_000_000
	maxWarnings = 50
)

// Reader reads files that together describe one set of objects.
type Reader struct {
	// Vars fills ${NAME}.
	Vars map[string]string
	// Namespace places the objects that name none. The default is "default".
	Namespace string
	// Override places every namespaced object in Namespace.
	Override bool
	// Stdin is what the path "-" reads. Errors call it StdinName, or else standard input.
	Stdin     io.Reader
	StdinName string
	// Wants, if set, picks the kinds to check. Other objects come without JSON.
	Wants func(schema.GroupVersionKind) bool
	// Generated, if set, holds the objects that have been named from a generateName, by this Reader or by others.
	Generated sets.Set[string]

	// Warnings holds the errors that Kubernetes would tolerate.
	Warnings []string
	// SkippedFiles names the JSON files in folders that hold something other than Kubernetes objects.
	SkippedFiles []string

	rancher rancherQuotas
	seen    map[identity]seenObject
	// truncated is set once a warning has been left out.
	truncated bool
}

type identity struct{ group, kind, namespace, name string }

type seenObject struct {
	file    string
	line    int
	content [sha256.Size]byte
}

// Read calls each for every object in a file, or in the .yaml, .yml and .json files under a directory.
func (r *Reader) Read(path string, each func(*Object) error) error {
	return r.ReadAll([]string{path}, each)
}

// ReadAll is Read for paths that belong together, whose order must not change the objects.
func (r *Reader) ReadAll(paths []string, each func(*Object) error) error {
	for _, path := range paths {
		if err := r.readFiles(path, each); err != nil {
			return err
		}
	}
	return r.deriveRancherQuotas(each)
}

func (r *Reader) readFiles(path string, each func(*Object) error) error {
	visit := func(d *yamlfile.Document) error {
		// Folders of manifests also hold dashboards, schemas and the settings of tools.
		if d.File != path && strings.EqualFold(filepath.Ext(d.File), ".json") && !isMeantAsObject(d) {
			if !slices.Contains(r.SkippedFiles, d.File) {
				r.SkippedFiles = append(r.SkippedFiles, d.File)
			}
			return nil
		}
		return r.document(d, scope{vars: r.Vars}, each)
	}
	if path == "-" && r.Stdin != nil {
		return yamlfile.Read(cmp.Or(r.StdinName, "standard input"), r.Stdin, visit)
	}
	files, err := filesUnder(path)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := yamlfile.ReadFile(file, visit); err != nil {
			return err
		}
	}
	return nil
}

// isMeantAsObject is also true of an object with a fault, such as a missing kind, and of a plain list of objects.
// Those must get an error, since skipping them would lose them.
func isMeantAsObject(d *yamlfile.Document) bool {
	if items, _ := d.Items(); len(items) > 0 {
		return slices.ContainsFunc(items, isMeantAsObject)
	}
	hasKind, hasVersion, hasName := d.Text("kind") != "", d.Text("apiVersion") != "", d.Text("metadata", "name") != ""
	return (hasKind && (hasVersion || hasName || isList(d, d.Text("kind")))) || (hasVersion && hasName)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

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

// scope is what an object takes from the list or Template around it.
type scope struct {
	vars             map[string]string
	apiVersion, kind string
	depth            int
}

func (r *Reader) document(d *yamlfile.Document, around scope, each func(*Object) error) error {
	if !d.IsMap() {
		return d.Errorf("", "want a Kubernetes object, which is a map with apiVersion and kind")
	}
	if err := d.CheckKeys(); err != nil {
		return err
	}
	apiVersion, kindName := cmp.Or(d.Text("apiVersion"), around.apiVersion), cmp.Or(d.Text("kind"), around.kind)
	switch {
	case kindName == "":
		return d.Errorf("kind", "is required; is this a Kubernetes object?")
	case around.depth > 3:
		return d.Errorf("", "lists are nested too deeply")
	case isList(d, kindName):
		inner := scope{around.vars, apiVersion, strings.TrimSuffix(kindName, "List"), around.depth + 1}
		return r.items(d, "items", inner, each)
	case isTemplate(apiVersion, kindName):
		return r.template(d, around, each)
	case apiVersion == "":
		return d.Errorf("apiVersion", "is required")
	}
	kind := schema.FromAPIVersionAndKind(apiVersion, kindName)
	object, err := r.object(d, asRead(kind), around.vars)
	if err != nil {
		return err
	}
	if repeated, err := r.remember(kind, object); repeated || err != nil {
		return err
	}
	r.rancher.observe(object)
	return each(object)
}

func (r *Reader) items(d *yamlfile.Document, key string, inner scope, each func(*Object) error) error {
	field := d.Field(key)
	if field == nil {
		return d.Errorf(key, "is required")
	}
	items, ok := field.Items()
	if !ok {
		return d.Errorf(key, "want a list of objects")
	}
	for _, item := range items {
		if err := r.document(item, inner, each); err != nil {
			return err
		}
	}
	return nil
}

// IsDumped reports whether an object came out of a cluster.
func IsDumped(d *yamlfile.Document) bool {
	return d.Text("metadata", "uid")+d.Text("metadata", "resourceVersion") != ""
}

func (r *Reader) object(d *yamlfile.Document, kind schema.GroupVersionKind, vars map[string]string) (*Object, error) {
	t := typeOf(kind)
	if t == nil {
		if err := checkUnknownKind(d, kind); err != nil {
			return nil, err
		}
	}
	// What came out of a cluster holds no variables, only text that looks like them.
	dumped := IsDumped(d)
	options := yamlfile.Options{Vars: vars, Literal: dumped, IsUnread: UnreadFields(kind), Dumped: dumped}
	options.Warn = func(warning *yamlfile.Error) { r.warn(kind, warning) }

	object := &Object{GroupVersionKind: kind, Dumped: dumped, document: d, vars: vars}
	var err error
	if object.Name, err = d.Filled(options, "metadata", "name"); err != nil {
		return nil, err
	}
	if object.Namespace, err = d.Filled(options, "metadata", "namespace"); err != nil {
		return nil, err
	}
	switch {
	case isClusterScoped(kind):
		object.Namespace = ""
	case r.Override || object.Namespace == "":
		object.Guessed = object.Namespace == "" && t == nil
		object.Namespace = cmp.Or(r.Namespace, "default")
	}
	if r.Wants != nil && !r.Wants(kind) {
		return object, nil
	}
	if object.JSON, err = d.JSON(t, options); err != nil {
		return nil, err
	}
	if object.Name == "" && (t != nil || workload.KindOf(kind) != nil) {
		prefix, err := d.Filled(options, "metadata", "generateName")
		if err != nil || prefix == "" {
			return nil, cmp.Or[error](err, d.Errorf("metadata.name", "is required"))
		}
		r.generateName(object, prefix)
	}
	return object, nil
}

func (r *Reader) generateName(o *Object, prefix string) {
	for n := max(len(r.seen), len(r.Generated)); o.Name == "" || r.Generated.Has(o.String()); n++ {
		o.Name = fmt.Sprintf("%s%d", prefix, n)
	}
	if r.Generated != nil {
		r.Generated.Insert(o.String())
	}
}

// remember reports whether the very same object has been read before. kind is as it was written.
func (r *Reader) remember(kind schema.GroupVersionKind, o *Object) (repeated bool, err error) {
	if o.JSON == nil || o.Name == "" || o.IsPartial() {
		return false, nil
	}
	id := identity{kind.Group, kind.Kind, o.Namespace, o.Name}
	now := seenObject{o.document.File, o.Line(), sha256.Sum256(o.JSON)}
	if before, ok := r.seen[id]; ok {
		if before.content != now.content {
			const format = "%s is given twice with different content, first at %s:%d; keep one of them"
			return true, o.document.Errorf("", format, o, before.file, before.line)
		}
		return true, nil
	}
	if len(r.seen) >= maxObjects {
		return false, o.document.Errorf("", "more than %d objects, which is the limit", maxObjects)
	}
	if r.seen == nil {
		r.seen = map[identity]seenObject{}
	}
	r.seen[id] = now
	return false, nil
}

// HasWhole reports whether the whole of a partial object has been read.
func (r *Reader) HasWhole(partial *Object) bool {
	_, found := r.seen[identity{partial.Group, partial.Kind, partial.Namespace, partial.Name}]
	return found
}

// warn caps the warnings, since a dump from a newer cluster repeats one unknown field in every pod.
// Warnings about a quota's limits have a higher cap, so that the rest cannot hide them.
func (r *Reader) warn(kind schema.GroupVersionKind, warning *yamlfile.Error) {
	_, isQuota := SourceKind(kind)
	inLimits := (isQuota && strings.HasPrefix(warning.Field, "spec")) ||
		(profile.Kind.Is(kind) && strings.HasPrefix(warning.Field, "spec.resourceQuotaSpec"))
	switch n := len(r.Warnings); {
	case n < maxWarnings || (inLimits && n < 20*maxWarnings):
		r.Warnings = append(r.Warnings, warning.Error())
	case !r.truncated:
		r.Warnings = append(r.Warnings, "further warnings about the files are left out")
		r.truncated = true
	}
}
