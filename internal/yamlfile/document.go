// Package yamlfile reads the YAML and JSON files that users hand over, and says where and why one is wrong.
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

// Error is a fault in a user's file.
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

// FileError is an Error for a file that cannot be opened or read.
func FileError(path string, err error) *Error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Cause: err.Error()}
}

// Document is one value of a file, with the place that it came from.
type Document struct {
	File string
	node *yaml.Node
}

// Line is the document's first line.
func (d *Document) Line() int { return d.node.Line }

// IsMap reports whether the document is a map of fields.
func (d *Document) IsMap() bool { return d.node.Kind == yaml.MappingNode }

// Field returns the value under the given keys, or nil.
func (d *Document) Field(keys ...string) *Document {
	if node, found := find(d.node, keys); found {
		return &Document{d.File, node}
	}
	return nil
}

// Items returns the entries of a list, and false if the document is neither a list nor null.
func (d *Document) Items() (items []*Document, ok bool) {
	if d.node.Kind != yaml.SequenceNode {
		return nil, isNull(d.node)
	}
	for _, node := range d.node.Content {
		items = append(items, &Document{d.File, node})
	}
	return items, true
}

// Entries yields the keys and values of a map, by key, with those that it merges. Any other document has none.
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

// Derive parses a JSON value that has been made from this document, so that its errors name this document's place.
func (d *Document) Derive(data []byte) (*Document, error) {
	nodes, err := parseJSON(data)
	if err == nil {
		err = (&reader{name: d.File}).expand(nodes, d.Line()-1, 0, false)
	}
	if err != nil {
		return nil, err
	}
	return &Document{d.File, nodes[0]}, nil
}

// Is checks the document's apiVersion and kind.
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

var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// Errorf returns an Error at a path such as nodeGroups[1].maxSize, on the line of as much of it as the file has.
func (d *Document) Errorf(path, format string, args ...any) *Error {
	node, _ := find(d.node, pathStep.FindAllString(path, -1))
	return &Error{File: d.File, Line: node.Line, Field: path, Cause: fmt.Sprintf(format, args...)}
}

// find follows keys and list indexes, which may stand in brackets, as far as they lead.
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

func child(node *yaml.Node, step string) *yaml.Node {
	for i, value := range node.Content {
		isField := node.Kind == yaml.MappingNode && i%2 == 1 && node.Content[i-1].Value == step
		if isField || (node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step) {
			return value
		}
	}
	for _, source := range merged(node) {
		if value := child(source, step); value != nil {
			return value
		}
	}
	return nil
}

// merged returns what a map's << names.
func merged(node *yaml.Node) []*yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if value := node.Content[i+1]; isMerge(node.Content[i]) && value.Kind == yaml.SequenceNode {
			return value.Content
		} else if isMerge(node.Content[i]) {
			return []*yaml.Node{value}
		}
	}
	return nil
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
