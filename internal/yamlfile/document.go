// Package yamlfile reads users' YAML and JSON files, substitutes ${NAME} variables, and reports each error with its
// file, line and field.
//
// Read splits a stream into chunks (split.go), parses them concurrently (parse.go), and delivers each Document in
// order. Document.JSON then converts a document for a given Go type (decode.go, scalar.go and vars.go). Sizes, nesting
// and aliases are limited, since the input may be anything.
package yamlfile

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a mistake in a user's file. Line is 0 and Field is empty where they are not known.
type Error struct {
	File         string
	Line         int
	Field, Cause string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Field != "" {
		place += ": " + e.Field
	}
	return place + ": " + e.Cause
}

// FileError returns the Error for a file that cannot be opened or read. It names the path only once.
func FileError(path string, err error) *Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Cause: err.Error()}
}

// Document is a parsed YAML or JSON value that knows its file and line: a whole document, or any value inside one.
type Document struct {
	File string
	node *yaml.Node
}

// Line returns the number of the document's first line in its file.
func (d *Document) Line() int { return d.node.Line }

// IsMap reports whether the document is a map of fields.
func (d *Document) IsMap() bool { return d.node.Kind == yaml.MappingNode }

// Field returns the value at a path of map keys and list indexes, or nil if there is none.
func (d *Document) Field(keys ...string) *Document {
	if node, found := find(d.node, keys); found {
		return &Document{d.File, node}
	}
	return nil
}

// Items returns the entries of a list. Null counts as an empty list, and ok is false for any other value.
func (d *Document) Items() (items []*Document, ok bool) {
	if d.node.Kind != yaml.SequenceNode {
		return nil, isNull(d.node)
	}
	for _, node := range d.node.Content {
		items = append(items, &Document{d.File, node})
	}
	return items, true
}

// Entries iterates over a map's keys and values in key order, including those that it merges with <<. It yields nothing
// if the document is not a map.
func (d *Document) Entries(yield func(key string, value *Document) bool) {
	if !d.IsMap() {
		return
	}
	c := converter{Options: Options{Literal: true}, file: d.File}
	for _, entry := range c.entries(d.node, "") {
		if !yield(entry.name, &Document{d.File, entry.value}) {
			return
		}
	}
}

// Size counts the document's keys and values, each of which takes about 170 bytes of memory.
func (d *Document) Size() int { return sizeOf(d.node) }

func sizeOf(node *yaml.Node) int {
	size := 1
	for _, nested := range node.Content {
		size += sizeOf(nested)
	}
	return size
}

// IsEmpty reports whether the document is null, an empty text, or a map or a list with nothing in it.
func (d *Document) IsEmpty() bool {
	return isNull(d.node) || (d.node.Value == "" && len(d.node.Content) == 0)
}

// Derive parses valid JSON that was generated from this document, such that errors in the result point to this
// document's file and line.
func (d *Document) Derive(data []byte) (*Document, error) {
	nodes, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	r := &reader{name: d.File}
	if err := r.expand(nodes, d.Line()-1, 0, false); err != nil {
		return nil, err
	}
	return &Document{d.File, nodes[0]}, nil
}

// Is returns an error unless the document is a map with the given apiVersion and kind.
func (d *Document) Is(apiVersion, kind string) error {
	switch {
	case !d.IsMap():
		return d.Errorf("", "want a map that starts with apiVersion: %s and kind: %s", apiVersion, kind)
	case d.Text("kind") != kind:
		return d.Errorf("kind", "want %s, got %.60q", kind, d.Text("kind"))
	case d.Text("apiVersion") != apiVersion:
		return d.Errorf("apiVersion", "want %s, got %.60q", apiVersion, d.Text("apiVersion"))
	}
	return nil
}

// pathStep matches one step of a field path: a name between dots, or anything in brackets.
var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// Errorf returns an Error for the field at a path such as nodeGroups[1].maxSize. If the file lacks that field, the
// error has the line of its nearest ancestor.
func (d *Document) Errorf(path, format string, args ...any) *Error {
	node, _ := find(d.node, pathStep.FindAllString(path, -1))
	return &Error{File: d.File, Line: node.Line, Field: path, Cause: fmt.Sprintf(format, args...)}
}

// find follows a path of map keys and list indexes, each of which may be in brackets. It returns the deepest node that
// it reaches, and whether that is the end of the path.
func find(node *yaml.Node, path []string) (nearest *yaml.Node, found bool) {
	for _, step := range path {
		next := child(node, strings.Trim(step, "[]"))
		if next == nil {
			return node, false
		}
		node = next
	}
	return node, true
}

// child returns a map's value for a key, looking in merged maps too, or a list's item at an index. It returns nil if
// there is none.
func child(node *yaml.Node, step string) *yaml.Node {
	for i, value := range node.Content {
		isField := node.Kind == yaml.MappingNode && i%2 == 1 && node.Content[i-1].Value == step
		if isField || (node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step) {
			return value
		}
	}
	for _, source := range mergeSources(node) {
		if value := child(source, step); value != nil {
			return value
		}
	}
	return nil
}

// mergeSources returns the maps that a map merges with its << key, in order of precedence.
func mergeSources(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(node.Content); i += 2 {
		if !isMerge(node.Content[i]) {
			continue
		}
		value := node.Content[i+1]
		if value.Kind == yaml.SequenceNode {
			return value.Content
		}
		return []*yaml.Node{value}
	}
	return nil
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
