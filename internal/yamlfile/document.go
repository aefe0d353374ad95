// Package yamlfile reads the YAML and JSON files that users hand over, and
// says where and why one is wrong.
package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a fault in a user's file.
type Error struct {
	File  string
	Line  int
	Field string
	Cause string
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

func shorten(text string) string {
	if len(text) > 60 {
		return strings.ToValidUTF8(text[:60], "") + "..."
	}
	return text
}

// Document is one value of a file, with the place that it came from.
type Document struct {
	file   string
	offset int // lines of the file before the text that node was parsed from
	node   *yaml.Node
}

// Options say how a document is read.
type Options struct {
	// Vars fills ${NAME}.
	Vars map[string]string
	// Literal leaves ${NAME} as it stands.
	Literal bool
	// Dumped is for an object that came from a cluster. Warn then takes every unknown field.
	Dumped bool
	// Warn, if set, takes the faults that Kubernetes itself would let pass.
	// Without it they are errors.
	Warn func(*Error)
}

// Place is the document's file and first line.
func (d *Document) Place() string { return fmt.Sprintf("%s:%d", d.file, d.Line()) }

// Line is its first line.
func (d *Document) Line() int { return d.offset + d.node.Line }

// IsMap reports whether the document is a map of fields.
func (d *Document) IsMap() bool { return d.node.Kind == yaml.MappingNode }

// Field returns the value under the given keys, or nil.
func (d *Document) Field(keys ...string) *Document {
	node := d.node
	for _, key := range keys {
		if node = lookup(node, key); node == nil {
			return nil
		}
	}
	return d.at(node)
}

// Text returns the scalar under the given keys as it is written, or "".
func (d *Document) Text(keys ...string) string {
	text, _ := d.Filled(Options{Literal: true}, keys...) // only a variable can fail
	return text
}

// Items returns the entries of a list, and false if the document is neither a
// list nor null.
func (d *Document) Items() ([]*Document, bool) {
	if d.node.Kind != yaml.SequenceNode {
		return nil, isNull(d.node)
	}
	items := make([]*Document, len(d.node.Content))
	for i, node := range d.node.Content {
		items[i] = d.at(node)
	}
	return items, true
}

// JSON renders the document as the JSON that a value of type t expects. With a
// nil t, YAML's own types decide.
func (d *Document) JSON(t reflect.Type, opts Options) ([]byte, error) {
	e := encoder{doc: d, opts: opts, out: make([]byte, 0, 512), path: make([]string, 0, 8)}
	if err := e.value(d.node, t); err != nil {
		return nil, err
	}
	return e.out, nil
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

var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// Errorf returns an Error at a field path such as nodeGroups[1].maxSize, with
// the line of the nearest part of the path that the file has.
func (d *Document) Errorf(path, format string, args ...any) *Error {
	node := d.node
	for _, step := range pathStep.FindAllString(path, -1) {
		step = strings.Trim(step, "[]")
		next := lookup(node, step)
		i, err := strconv.Atoi(step)
		if err == nil && node.Kind == yaml.SequenceNode && i >= 0 && i < len(node.Content) {
			next = node.Content[i]
		}
		if next == nil {
			break
		}
		node = next
	}
	return &Error{File: d.file, Line: d.offset + node.Line, Field: path, Cause: fmt.Sprintf(format, args...)}
}

func (d *Document) at(node *yaml.Node) *Document { return &Document{d.file, d.offset, node} }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func lookup(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

// Is checks the document's apiVersion and kind.
func (d *Document) Is(apiVersion, kind string) error {
	if !d.IsMap() {
		return d.Errorf("", "want a map that starts with apiVersion: %s and kind: %s", apiVersion, kind)
	}
	for _, want := range [][2]string{{"kind", kind}, {"apiVersion", apiVersion}} {
		if got := d.Text(want[0]); got != want[1] {
			return d.Errorf(want[0], "want %s, got %q", want[1], shorten(got))
		}
	}
	return nil
}

// Filled is Text with variables filled.
func (d *Document) Filled(opts Options, keys ...string) (string, error) {
	field := d.Field(keys...)
	if field == nil || isNull(field.node) {
		return "", nil
	}
	e := encoder{doc: d, opts: opts, path: keys}
	return e.text(field.node)
}

// CheckKeys is for a map. It refuses a key that is there twice, which at the top of a document
// means that two were joined with no separator.
func (d *Document) CheckKeys() error {
	_, err := (&encoder{doc: d, opts: Options{Literal: true}}).entries(d.node)
	if fault, ok := errors.AsType[*Error](err); ok && strings.HasPrefix(fault.Cause, "duplicate") {
		fault.Cause += ", or put --- between two objects"
	}
	return err
}
