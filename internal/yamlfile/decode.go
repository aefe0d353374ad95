package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/quotamark/quotamark/internal/display/typo"
)

// Options control how a document is converted.
type Options struct {
	// Vars holds the values to substitute for ${NAME}.
	Vars map[string]string
	// Literal turns substitution off, so that ${NAME} stays as it is written.
	Literal bool
	// IsUnread, if set, reports whether the caller never reads a field. An unset variable in such a field is left as
	// text, and is not an error.
	IsUnread func(path []string) bool
	// Dumped says that the object was exported from a cluster. An unknown field then goes to Warn even if it looks like
	// a typo, which is otherwise an error.
	Dumped bool
	// Warn, if set, is called for each mistake that Kubernetes would tolerate. If it is nil, those are errors.
	Warn func(*Error)
	// OnUnknownField, if set, is called instead of Warn for each field that the Go type lacks. It must not keep path.
	OnUnknownField func(path []string, value *Document)
}

// Decode checks the document against the type T, and decodes it into a new T.
func Decode[T any](d *Document, opts Options) (*T, error) {
	data, err := d.JSON(reflect.TypeFor[T](), opts)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, d.Errorf("", "%v", err)
	}
	return value, nil
}

// JSON converts the document to the JSON that a value of type t expects, without the fields that t lacks. If t is nil,
// each value keeps its YAML type.
func (d *Document) JSON(t reflect.Type, opts Options) ([]byte, error) {
	c := converter{Options: opts, file: d.File, path: make([]string, 0, 8), out: make([]byte, 0, 512)}
	c.value(d.node, cmp.Or(t, untyped))
	if c.err != nil {
		return nil, c.err
	}
	return c.out, nil
}

// CheckKeys returns an error if the document's top-level map gives one key two different values. That usually means
// that two objects were joined without a --- between them.
func (d *Document) CheckKeys() error {
	c := converter{Options: Options{Literal: true}, file: d.File}
	c.entries(d.node, "keep one of them, or put --- between two objects")
	return c.err
}

// converter walks a YAML tree together with the Go type that it is meant for, and writes JSON. Knowing the type lets it
// keep `version: 1.10` a string, and knowing the tree lets it name the line of each error.
type converter struct {
	Options
	file string
	// path leads from the root to the current node. A list index is written as "[0]".
	path []string
	// out is the JSON written so far, and err is the first error.
	out []byte
	err error
}

// untyped is the target type of a value that keeps its YAML type.
var untyped = reflect.TypeFor[any]()

// value writes any node as the JSON for type t.
func (c *converter) value(node *yaml.Node, t reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		c.value(node, t.Elem())
	case t == quantityType:
		c.quantity(node)
	case isNull(node), c.isUnreadVariable(node, t):
		c.write("null")
	case infoOf(t).isUnmarshaler:
		c.unmarshaler(node, t)
	case node.Kind == yaml.ScalarNode:
		c.scalar(node, t)
	case node.Kind == yaml.MappingNode && (t == untyped || kind == reflect.Struct || kind == reflect.Map):
		c.mapping(node, infoOf(t))
	case node.Kind == yaml.MappingNode:
		c.failf(node, "want %s, got a map", kindName(t))
	case t == untyped || kind == reflect.Slice:
		c.sequence(node, infoOf(t).element)
	default:
		c.failf(node, "want %s, got a list", kindName(t))
	}
}

// sequence writes a list whose items have the type element.
func (c *converter) sequence(node *yaml.Node, element reflect.Type) {
	c.write("[")
	for i, item := range node.Content {
		c.path = append(c.path, "["+strconv.Itoa(i)+"]")
		c.value(item, element)
		c.write(",")
		c.path = c.path[:len(c.path)-1]
	}
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), ']')
}

// mapping writes a map or a struct, with its keys sorted. It drops metadata.managedFields, which is large and is never
// read.
func (c *converter) mapping(node *yaml.Node, info *typeInfo) {
	c.write("{")
	for _, entry := range c.entries(node, "keep one of them") {
		if c.err != nil || (entry.name == "managedFields" && slices.Contains(c.path, "metadata")) {
			continue
		}
		c.path = append(c.path, entry.name)
		if t := cmp.Or(info.element, info.fields[entry.name]); t == nil {
			c.unknownField(entry, info)
		} else {
			c.quote(entry.name)
			c.write(":")
			c.value(entry.value, t)
			c.write(",")
		}
		c.path = c.path[:len(c.path)-1]
	}
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), '}')
}

func (c *converter) write(literal string) { c.out = append(c.out, literal...) }

// quote writes text as a JSON string. Plain ASCII, the common case, bypasses encoding/json for speed.
func (c *converter) quote(text string) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r > '~' }) {
		quoted, _ := json.Marshal(text) // A string always marshals.
		c.write(string(quoted))
		return
	}
	c.out = append(c.out, '"')
	c.out = append(c.out, text...)
	c.out = append(c.out, '"')
}

// entry is one key and value of a map. name is the key's text, with variables substituted.
type entry struct {
	name       string
	key, value *yaml.Node
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// entries returns a map's entries sorted by name, including those that it merges with <<. A key that is repeated with a
// different value is an error, whose message ends with advice.
func (c *converter) entries(node *yaml.Node, advice string) []entry {
	if node.Kind != yaml.MappingNode {
		c.failf(node, "<< must name a map")
		return nil
	}
	all := make([]entry, 0, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Kind != yaml.ScalarNode {
			c.failf(pair[0], "a key must be plain text")
		}
		all = append(all, entry{c.text(pair[0]), pair[0], pair[1]})
	}
	slices.SortStableFunc(all, byName)
	for i := 1; i < len(all); i++ {
		first, again := all[i-1], all[i]
		if again.name == first.name && !c.areEqual(first.value, again.value) {
			c.failf(again.key, "duplicate key %q, first given on line %d; %s", again.name, first.key.Line, advice)
		}
	}
	all = slices.DeleteFunc(all, func(e entry) bool { return isMerge(e.key) })
	for _, source := range mergeSources(node) {
		all = append(all, c.entries(source, advice)...)
	}
	slices.SortStableFunc(all, byName)
	// The first entry of each name wins, so a map's own keys override the merged ones.
	return slices.CompactFunc(all, func(a, b entry) bool { return a.name == b.name })
}

// areEqual reports whether two nodes hold the same value, regardless of layout and key order.
func (c *converter) areEqual(a, b *yaml.Node) bool {
	first, firstErr := (&Document{c.file, a}).JSON(nil, Options{Literal: true})
	second, secondErr := (&Document{c.file, b}).JSON(nil, Options{Literal: true})
	// Compare the text too: 1.1 and 1.10 are the same number, but differ in a string field.
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second) && a.Value == b.Value
}

// unknownField reports a key that the parent struct has no field for. It suggests a likely typo, or the nested struct
// that does have the field, or else lists the valid fields if they are few.
func (c *converter) unknownField(entry entry, parent *typeInfo) {
	if c.OnUnknownField != nil {
		c.OnUnknownField(c.path, &Document{c.file, entry.value})
		return
	}
	// Do not assume a typo in a dump: a newer cluster may have a field whose name is close to an older one.
	if !c.Dumped {
		if meant := typo.Nearest(entry.name, parent.names); meant != "" {
			c.failf(entry.key, "unknown field; did you mean %q?", meant)
			return
		}
	}
	hasField := func(name string) bool {
		return name != "status" && infoOf(parent.fields[name]).fields[entry.name] != nil
	}
	switch i := slices.IndexFunc(parent.names, hasField); {
	case i >= 0:
		c.warnf(entry.key, "unknown field here, so it has no effect; it belongs under %q", parent.names[i])
	case len(parent.names) > 16:
		c.warnf(entry.key, "unknown field; remove it")
	default:
		c.warnf(entry.key, "unknown field; the fields here are %s", strings.Join(parent.names, ", "))
	}
}

// errorf returns an Error at the node's line and the current path.
func (c *converter) errorf(node *yaml.Node, format string, args ...any) *Error {
	field := strings.ReplaceAll(strings.Join(c.path, "."), ".[", "[")
	return &Error{File: c.file, Line: node.Line, Field: field, Cause: fmt.Sprintf(format, args...)}
}

// failf records an error, unless there already is one.
func (c *converter) failf(node *yaml.Node, format string, args ...any) {
	c.err = cmp.Or[error](c.err, c.errorf(node, format, args...))
}

// warnf reports a mistake that Kubernetes would tolerate: to Warn if that is set, and as an error otherwise.
func (c *converter) warnf(node *yaml.Node, format string, args ...any) {
	if c.Warn == nil {
		c.failf(node, format, args...)
	} else {
		c.Warn(c.errorf(node, format, args...))
	}
}

// typeInfo describes how encoding/json decodes a Go type.
type typeInfo struct {
	isUnmarshaler bool
	// fields maps the JSON names of a struct's fields to their types, and names lists those names in order.
	fields map[string]reflect.Type
	names  []string
	// element is the type of the values in a map or a slice, and nil for a struct.
	element reflect.Type
}

var typeInfos sync.Map // reflect.Type to *typeInfo

// infoOf returns the cached typeInfo of a type, or of what it points to. A struct's fields are those with a JSON name,
// and those of its embedded structs.
func infoOf(t reflect.Type) *typeInfo {
	if known, ok := typeInfos.Load(t); ok {
		return known.(*typeInfo)
	}
	info := &typeInfo{fields: map[string]reflect.Type{}}
	info.isUnmarshaler = reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch t.Kind() {
	case reflect.Pointer:
		info = infoOf(t.Elem())
	case reflect.Map, reflect.Slice:
		info.element = t.Elem()
	case reflect.Interface:
		info.element = untyped
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
				maps.Copy(info.fields, infoOf(field.Type).fields)
			} else if name != "" && name != "-" {
				info.fields[name] = field.Type
			}
		}
		info.names = slices.Sorted(maps.Keys(info.fields))
	}
	typeInfos.Store(t, info)
	return info
}
