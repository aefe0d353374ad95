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

// Options say how a document is read.
type Options struct {
	// Vars fills ${NAME}, unless Literal is set.
	Vars    map[string]string
	Literal bool
	// IsUnread, if set, picks the fields in which a variable that is not set stays text, and is no error.
	IsUnread func(path []string) bool
	// Dumped is for an object that came from a cluster. Warn then takes every unknown field.
	Dumped bool
	// Warn, if set, takes the faults that Kubernetes itself would let pass. Without it they are errors.
	Warn func(*Error)
	// OnUnknownField, if set, takes each field that the type lacks, in place of Warn.
	OnUnknownField func(path []string, value *Document)
}

// Decode reads the document as a T.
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

// JSON renders the document as the JSON that a value of type t expects. With a nil t, YAML's own types decide.
func (d *Document) JSON(t reflect.Type, opts Options) ([]byte, error) {
	c := converter{Options: opts, file: d.File, path: make([]string, 0, 8), out: make([]byte, 0, 512)}
	c.value(d.node, cmp.Or(t, untyped))
	if c.err != nil {
		return nil, c.err
	}
	return c.out, nil
}

// CheckKeys refuses a map that gives a key two values, which at the top of a document means that two were joined.
func (d *Document) CheckKeys() error {
	c := converter{Options: Options{Literal: true}, file: d.File}
	c.entries(d.node, "keep one of them, or put --- between two objects")
	return c.err
}

// converter walks a YAML tree beside the Go type that it is meant for, writes JSON, and keeps the first error.
// Knowing both lets it keep `version: 1.10` a string, and name the line of each fault.
type converter struct {
	Options
	file string
	path []string
	out  []byte
	err  error
}

var untyped = reflect.TypeFor[any]()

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

func (c *converter) mapping(node *yaml.Node, of *typeInfo) {
	c.write("{")
	for _, entry := range c.entries(node, "keep one of them") {
		if c.err != nil || (entry.name == "managedFields" && slices.Contains(c.path, "metadata")) {
			continue
		}
		c.path = append(c.path, entry.name)
		if t := cmp.Or(of.element, of.fields[entry.name]); t == nil {
			c.unknownField(entry, of)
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

func (c *converter) quote(text string) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r > '~' }) {
		quoted, _ := json.Marshal(text) // A string always marshals.
		c.write(string(quoted))
		return
	}
	c.out = append(append(append(c.out, '"'), text...), '"')
}

type entry struct {
	name       string
	key, value *yaml.Node
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// entries returns a map's entries, with those that it merges, by name. advice says what to do about a duplicate.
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
		if first, again := all[i-1], all[i]; again.name == first.name && !c.areEqual(first.value, again.value) {
			c.failf(again.key, "duplicate key %q, first given on line %d; %s", again.name, first.key.Line, advice)
		}
	}
	all = slices.DeleteFunc(all, func(e entry) bool { return isMerge(e.key) })
	for _, source := range merged(node) {
		all = append(all, c.entries(source, advice)...)
	}
	// The first of each name wins.
	slices.SortStableFunc(all, byName)
	return slices.CompactFunc(all, func(a, b entry) bool { return a.name == b.name })
}

// areEqual reports whether two values say the same, however each is laid out.
func (c *converter) areEqual(a, b *yaml.Node) bool {
	first, firstErr := (&Document{c.file, a}).JSON(nil, Options{Literal: true})
	second, secondErr := (&Document{c.file, b}).JSON(nil, Options{Literal: true})
	// A field of text keeps the difference between 1.1 and 1.10, which are the same number.
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second) && a.Value == b.Value
}

func (c *converter) unknownField(entry entry, in *typeInfo) {
	if c.OnUnknownField != nil {
		c.OnUnknownField(c.path, &Document{c.file, entry.value})
		return
	}
	// A newer cluster may well have a field whose name is close to an older one.
	if !c.Dumped {
		if meant := typo.Nearest(entry.name, in.names); meant != "" {
			c.failf(entry.key, "unknown field; did you mean %q?", meant)
			return
		}
	}
	isParent := func(name string) bool { return name != "status" && infoOf(in.fields[name]).fields[entry.name] != nil }
	switch parent := slices.IndexFunc(in.names, isParent); {
	case parent >= 0:
		c.warnf(entry.key, "unknown field here, so it has no effect; it belongs under %q", in.names[parent])
	case len(in.names) > 16:
		c.warnf(entry.key, "unknown field; remove it")
	default:
		c.warnf(entry.key, "unknown field; the fields here are %s", strings.Join(in.names, ", "))
	}
}

func (c *converter) errorf(node *yaml.Node, format string, args ...any) *Error {
	field := strings.ReplaceAll(strings.Join(c.path, "."), ".[", "[")
	return &Error{File: c.file, Line: node.Line, Field: field, Cause: fmt.Sprintf(format, args...)}
}

func (c *converter) failf(node *yaml.Node, format string, args ...any) {
	c.err = cmp.Or[error](c.err, c.errorf(node, format, args...))
}

// warnf reports a fault that Kubernetes would let pass.
func (c *converter) warnf(node *yaml.Node, format string, args ...any) {
	if c.Warn == nil {
		c.failf(node, format, args...)
	} else {
		c.Warn(c.errorf(node, format, args...))
	}
}

// typeInfo is what encoding/json makes of a type.
type typeInfo struct {
	isUnmarshaler bool
	// fields and their sorted names are for a struct, and element is for what holds values of one type.
	fields  map[string]reflect.Type
	names   []string
	element reflect.Type
}

var typeInfos sync.Map // reflect.Type to *typeInfo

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
