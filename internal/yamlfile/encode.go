package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/typo"
)

// encoder walks a YAML tree beside the Go type that it is meant for and writes
// JSON. Knowing both lets it keep `version: 1.10` a string, and name the line
// of each fault. With a nil type, YAML's own types decide.
type encoder struct {
	doc  *Document
	opts Options
	path []string
	out  []byte
}

func (e *encoder) value(node *yaml.Node, t reflect.Type) error {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t != nil && t.Kind() == reflect.Interface {
		t = nil
	}
	switch {
	case t == quantityType:
		return e.quantity(node)
	case isNull(node):
		e.out = append(e.out, "null"...)
		return nil
	case t != nil && typeInfoOf(t).unmarshalsItself:
		return e.unmarshaler(node, t)
	case node.Kind == yaml.ScalarNode:
		return e.scalar(node, t)
	case node.Kind == yaml.MappingNode && (t == nil || t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		return e.mapping(node, t)
	case node.Kind == yaml.SequenceNode && t == nil:
		return e.sequence(node, nil)
	case node.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
		return e.sequence(node, t.Elem())
	case node.Kind == yaml.SequenceNode:
		return e.errorf(node, "want %s, got a list", kindName(t))
	}
	return e.errorf(node, "want %s, got a map", kindName(t))
}

func (e *encoder) sequence(node *yaml.Node, element reflect.Type) error {
	e.out = append(e.out, '[')
	for i, item := range node.Content {
		e.path = append(e.path, "["+strconv.Itoa(i)+"]")
		if err := e.value(item, element); err != nil {
			return err
		}
		e.path, e.out = e.path[:len(e.path)-1], append(e.out, ',')
	}
	e.out = append(bytes.TrimSuffix(e.out, []byte(",")), ']')
	return nil
}

func (e *encoder) mapping(node *yaml.Node, t reflect.Type) error {
	entries, err := e.entries(node)
	e.out = append(e.out, '{')
	for i := 0; err == nil && i < len(entries); i++ {
		e.path = append(e.path, entries[i].name)
		err = e.member(entries[i], t)
		e.path = e.path[:len(e.path)-1]
	}
	e.out = append(bytes.TrimSuffix(e.out, []byte(",")), '}')
	return err
}

type entry struct {
	name       string
	key, value *yaml.Node
}

// entries are sorted, so that the same content always gives the same bytes.
func (e *encoder) entries(node *yaml.Node) ([]entry, error) {
	all := make([]entry, 0, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		name, err := e.text(pair[0])
		if pair[0].Kind != yaml.ScalarNode || pair[0].Tag == "!!merge" {
			err = e.errorf(pair[0], "a key must be plain text, and << must name a map")
		}
		if err != nil {
			return nil, err
		}
		all = append(all, entry{name, pair[0], pair[1]})
	}
	slices.SortStableFunc(all, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(all); i++ {
		if first, again := all[i-1], all[i]; again.name == first.name && again.key.Tag != mergedTag {
			return nil, e.errorf(again.key, "duplicate key %q, first given on line %d; keep one of them",
				again.name, e.doc.offset+first.key.Line)
		}
	}
	return slices.CompactFunc(all, func(a, b entry) bool { return a.name == b.name }), nil
}

func (e *encoder) member(entry entry, of reflect.Type) error {
	var t reflect.Type
	switch {
	case entry.name == "managedFields" && slices.Contains(e.path, "metadata"):
		return nil
	case of == nil:
	case of.Kind() == reflect.Map:
		t = of.Elem()
	default:
		if t = typeInfoOf(of).fields[entry.name]; t == nil {
			return e.unknownField(entry, typeInfoOf(of))
		}
	}
	e.out = append(appendString(e.out, entry.name), ':')
	err := e.value(entry.value, t)
	e.out = append(e.out, ',')
	return err
}

func (e *encoder) unknownField(entry entry, in *typeInfo) error {
	// A newer cluster may well have a field whose name is close to an older one.
	if meant := typo.Nearest(entry.name, in.names); meant != "" && !e.opts.Dumped {
		return e.errorf(entry.key, "unknown field; did you mean %q?", meant)
	}
	for _, name := range in.names {
		if typeInfoOf(in.fields[name]).fields[entry.name] != nil && name != "status" {
			return e.warnf(entry.key, "unknown field here, so it has no effect; it belongs under %q", name)
		}
	}
	if len(in.names) > 16 {
		return e.warnf(entry.key, "unknown field; remove it")
	}
	return e.warnf(entry.key, "unknown field; the fields here are %s", strings.Join(in.names, ", "))
}

// unmarshaler tries a type's own UnmarshalJSON, while the line is still known.
func (e *encoder) unmarshaler(node *yaml.Node, t reflect.Type) error {
	start := len(e.out)
	if err := e.value(node, nil); err != nil {
		return err
	}
	switch err := reflect.New(t).Interface().(json.Unmarshaler).UnmarshalJSON(e.out[start:]); {
	case err != nil && t == reflect.TypeFor[metav1.Duration]():
		got := shorten(string(e.out[start:]))
		return e.errorf(node, "want a duration with its unit, such as 90s or 5m, got %s", got)
	case err != nil:
		return e.errorf(node, "%v", err)
	}
	return nil
}

func (e *encoder) errorf(node *yaml.Node, format string, args ...any) *Error {
	field := strings.ReplaceAll(strings.Join(e.path, "."), ".[", "[")
	return &Error{File: e.doc.file, Line: e.doc.offset + node.Line, Field: field, Cause: fmt.Sprintf(format, args...)}
}

// warnf reports a fault that Kubernetes would let pass.
func (e *encoder) warnf(node *yaml.Node, format string, args ...any) error {
	if e.opts.Warn == nil {
		return e.errorf(node, format, args...)
	}
	e.opts.Warn(e.errorf(node, format, args...))
	return nil
}

// typeInfo is what encoding/json would make of a type.
type typeInfo struct {
	unmarshalsItself bool
	fields           map[string]reflect.Type
	names            []string
}

var typeInfos sync.Map // reflect.Type to *typeInfo

func typeInfoOf(t reflect.Type) *typeInfo {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known, ok := typeInfos.Load(t); ok {
		return known.(*typeInfo)
	}
	info := &typeInfo{fields: map[string]reflect.Type{}}
	info.unmarshalsItself = reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		switch name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); {
		case name == "" && t.Field(i).Anonymous:
			maps.Copy(info.fields, typeInfoOf(t.Field(i).Type).fields)
		case name != "" && name != "-":
			info.fields[name] = t.Field(i).Type
		}
	}
	info.names = slices.Sorted(maps.Keys(info.fields))
	typeInfos.Store(t, info)
	return info
}
