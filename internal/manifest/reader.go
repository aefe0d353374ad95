package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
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
	// maxObjects limits the distinct objects that one Reader accepts.
	maxObjects = 2_000_000
	// maxWarnings caps Reader.Warnings, and maxQuotaWarnings is the higher cap for those about a quota's limits.
	maxWarnings      = 50
	maxQuotaWarnings = 20 * maxWarnings
	// maxListDepth limits how deeply lists and Templates may be nested.
	maxListDepth = 3
)

// Reader reads files that together describe one set of objects. An object that appears twice is delivered once if both
// copies are equal, and is an error otherwise. The zero value is ready to use.
type Reader struct {
	// Vars holds the values to substitute for ${NAME}.
	Vars map[string]string
	// Namespace is the namespace of objects that name none. The default is "default".
	Namespace string
	// ForceNamespace puts every namespaced object in Namespace, even if it names another.
	ForceNamespace bool
	// Stdin is read for the path "-". Errors refer to it as StdinName, or as "standard input" if that is empty.
	Stdin     io.Reader
	StdinName string
	// Wants, if set, selects the kinds to check and convert. Objects of other kinds are still delivered, without JSON.
	Wants func(schema.GroupVersionKind) bool
	// Generated, if set, holds the objects that have been given a name from their generateName. Readers that share the
	// set never generate the same name.
	Generated sets.Set[string]

	// Warnings collects the mistakes in the files that Kubernetes would tolerate, such as unknown fields.
	Warnings []string
	// SkippedFiles names the JSON files in folders that hold something other than Kubernetes objects.
	SkippedFiles []string

	rancher rancherQuotas
	// seen holds every named object read so far, to detect duplicates.
	seen map[identity]seenObject
	// truncated is set once a warning has been left out.
	truncated bool
}

// identity is the key under which two objects count as the same. It ignores the API version.
type identity struct{ group, kind, namespace, name string }

// seenObject records where an object was first read, and a digest of its JSON.
type seenObject struct {
	file    string
	line    int
	content [sha256.Size]byte
}

// Read calls each for every object in a file, or in the .yaml, .yml and .json files under a directory.
func (r *Reader) Read(path string, each func(*Object) error) error {
	return r.ReadAll([]string{path}, each)
}

// ReadAll reads several paths as Read does. It derives Rancher's quotas only after the last path, so that the order of
// the paths does not change the set of objects.
func (r *Reader) ReadAll(paths []string, each func(*Object) error) error {
	for _, path := range paths {
		if err := r.readFiles(path, each); err != nil {
			return err
		}
	}
	return r.deriveRancherQuotas(each)
}

// readFiles reads one path: a file, a directory, or "-" for Stdin.
func (r *Reader) readFiles(path string, each func(*Object) error) error {
	visit := func(d *yamlfile.Document) error {
		// Skip unrelated JSON that was found in a folder, such as dashboards, schemas and editor settings.
		if d.File != path && strings.EqualFold(filepath.Ext(d.File), ".json") && !isMeantAsObject(d) {
			if !slices.Contains(r.SkippedFiles, d.File) {
				r.SkippedFiles = append(r.SkippedFiles, d.File)
			}
			return nil
		}
		return r.readDocument(d, scope{vars: r.Vars}, each)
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

// scope is what an object inherits from the list or Template that encloses it.
type scope struct {
	vars map[string]string
	// apiVersion and kind are the defaults for the items of a typed list, such as a PodList.
	apiVersion, kind string
	// depth counts the enclosing lists and Templates.
	depth int
}

// readDocument calls each for the object that a document holds or, for a list or a Template, for every object in it.
func (r *Reader) readDocument(d *yamlfile.Document, outer scope, each func(*Object) error) error {
	if !d.IsMap() {
		return d.Errorf("", "want a Kubernetes object, which is a map with apiVersion and kind")
	}
	if err := d.CheckKeys(); err != nil {
		return err
	}
	apiVersion := cmp.Or(d.Text("apiVersion"), outer.apiVersion)
	kindName := cmp.Or(d.Text("kind"), outer.kind)
	switch {
	case kindName == "":
		return d.Errorf("kind", "is required; is this a Kubernetes object?")
	case outer.depth > maxListDepth:
		return d.Errorf("", "lists are nested too deeply")
	case isList(d, kindName):
		itemKind := strings.TrimSuffix(kindName, "List")
		inner := scope{vars: outer.vars, apiVersion: apiVersion, kind: itemKind, depth: outer.depth + 1}
		return r.readItems(d, "items", inner, each)
	case isTemplate(apiVersion, kindName):
		return r.readTemplate(d, outer, each)
	case apiVersion == "":
		return d.Errorf("apiVersion", "is required")
	}
	kind := schema.FromAPIVersionAndKind(apiVersion, kindName)
	object, err := r.newObject(d, canonicalKind(kind), outer.vars)
	if err != nil {
		return err
	}
	if repeated, err := r.checkDuplicate(kind, object); repeated || err != nil {
		return err
	}
	r.rancher.observe(object)
	return each(object)
}

// readItems reads every entry of the list under key as a document of its own.
func (r *Reader) readItems(d *yamlfile.Document, key string, inner scope, each func(*Object) error) error {
	field := d.Field(key)
	if field == nil {
		return d.Errorf(key, "is required")
	}
	items, ok := field.Items()
	if !ok {
		return d.Errorf(key, "want a list of objects")
	}
	for _, item := range items {
		if err := r.readDocument(item, inner, each); err != nil {
			return err
		}
	}
	return nil
}

// IsDumped reports whether an object was exported from a cluster, which shows in its UID or resourceVersion.
func IsDumped(d *yamlfile.Document) bool {
	return d.Text("metadata", "uid") != "" || d.Text("metadata", "resourceVersion") != ""
}

// newObject builds the Object for a document. It substitutes variables, defaults the namespace and the name, and checks
// the fields against the kind's Go type, if there is one.
func (r *Reader) newObject(
	d *yamlfile.Document, kind schema.GroupVersionKind, vars map[string]string,
) (*Object, error) {
	t := typeOf(kind)
	if t == nil {
		if err := checkUnknownKind(d, kind); err != nil {
			return nil, err
		}
	}
	// A dumped object has no variables. Any ${NAME} in it is literal text.
	dumped := IsDumped(d)
	options := yamlfile.Options{Vars: vars, Literal: dumped, IsUnread: UnreadFields(kind), Dumped: dumped}
	options.Warn = func(warning *yamlfile.Error) { r.warn(kind, warning) }

	object := &Object{GroupVersionKind: kind, Dumped: dumped, document: d, vars: vars}
	var err error
	object.Name, err = d.Filled(options, "metadata", "name")
	if err != nil {
		return nil, err
	}
	object.Namespace, err = d.Filled(options, "metadata", "namespace")
	if err != nil {
		return nil, err
	}
	switch {
	case isClusterScoped(kind):
		object.Namespace = ""
	case r.ForceNamespace || object.Namespace == "":
		object.NamespaceGuessed = object.Namespace == "" && t == nil
		object.Namespace = cmp.Or(r.Namespace, "default")
	}
	if r.Wants != nil && !r.Wants(kind) {
		return object, nil
	}
	object.JSON, err = d.JSON(t, options)
	if err != nil {
		return nil, err
	}
	if object.Name == "" && (t != nil || workload.KindOf(kind) != nil) {
		prefix, err := d.Filled(options, "metadata", "generateName")
		if err != nil {
			return nil, err
		}
		if prefix == "" {
			return nil, d.Errorf("metadata.name", "is required")
		}
		r.generateName(object, prefix)
	}
	return object, nil
}

// generateName names an object by appending a number to prefix. Unlike the API server's random suffix, the number is
// the same in every run.
func (r *Reader) generateName(o *Object, prefix string) {
	for n := max(len(r.seen), len(r.Generated)); o.Name == "" || r.Generated.Has(o.String()); n++ {
		o.Name = fmt.Sprintf("%s%d", prefix, n)
	}
	if r.Generated != nil {
		r.Generated.Insert(o.String())
	}
}

// checkDuplicate records an object, and reports whether it has been read before. It returns an error if the earlier
// copy differs. kind is the kind as written, so that a Project and its Namespace are not duplicates. Unwanted, unnamed
// and partial objects are not recorded.
func (r *Reader) checkDuplicate(kind schema.GroupVersionKind, o *Object) (repeated bool, err error) {
	if o.JSON == nil || o.Name == "" || o.IsPartial() {
		return false, nil
	}
	id := identity{kind.Group, kind.Kind, o.Namespace, o.Name}
	current := seenObject{o.document.File, o.Line(), sha256.Sum256(o.JSON)}
	if before, ok := r.seen[id]; ok {
		if before.content != current.content {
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
	r.seen[id] = current
	return false, nil
}

// HasWhole reports whether the Reader has also read the full version of an object with the PartialAnnotation.
func (r *Reader) HasWhole(partial *Object) bool {
	_, found := r.seen[identity{partial.Group, partial.Kind, partial.Namespace, partial.Name}]
	return found
}

// warn adds a warning, up to a cap, since a dump from a newer cluster may repeat one unknown field in every pod.
// Warnings about a quota's limits have a higher cap, so that the others cannot crowd them out.
func (r *Reader) warn(kind schema.GroupVersionKind, warning *yamlfile.Error) {
	_, isQuota := SourceKind(kind)
	inLimits := (isQuota && strings.HasPrefix(warning.Field, "spec")) ||
		(profile.Kind.Is(kind) && strings.HasPrefix(warning.Field, "spec.resourceQuotaSpec"))
	switch n := len(r.Warnings); {
	case n < maxWarnings || (inLimits && n < maxQuotaWarnings):
		r.Warnings = append(r.Warnings, warning.Error())
	case !r.truncated:
		r.Warnings = append(r.Warnings, "further warnings about the files are left out")
		r.truncated = true
	}
}
