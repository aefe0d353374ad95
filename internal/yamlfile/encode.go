package yamlfile

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// encoder walks a YAML tree beside the Go type that it is meant for and writes
// JSON. Knowing both lets it keep `version: 1.10` a string, and name the line
// of each fault.
type encoder struct {
	doc  *Document
	opts Options
	path []string
	out  []byte
}

type pair struct {
	name       string
	key, value *yaml.Node
}

func (e *encoder) value(node *yaml.Node, t reflect.Type) error {
	node = resolve(node)
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case isNull(node):
		return e.null(node, t)
	case t != nil && describe(t).readsItself:
		return e.selfReading(node, t)
	case t != nil && t.Kind() == reflect.Interface:
		t = nil
	}
	switch node.Kind {
	case yaml.MappingNode:
		return e.mapping(node, t)
	case yaml.SequenceNode:
		return e.sequence(node, t)
	default:
		return e.scalar(node, t)
	}
}

func (e *encoder) sequence(node *yaml.Node, t reflect.Type) error {
	var element reflect.Type
	if t != nil {
		if t.Kind() != reflect.Slice {
			return e.errorf(node, "want %s, got a list", kindName(t))
		}
		element = t.Elem()
	}
	e.out = append(e.out, '[')
	for i, item := range node.Content {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		if err := e.nested("["+strconv.Itoa(i)+"]", item, element); err != nil {
			return err
		}
	}
	e.out = append(e.out, ']')
	return nil
}

func (e *encoder) mapping(node *yaml.Node, t reflect.Type) error {
	if t != nil && t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		return e.errorf(node, "want %s, got a map", kindName(t))
	}
	pairs, err := e.pairs(node)
	if err != nil {
		return err
	}
	// Sorted, so that the same content always gives the same bytes.
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	e.out = append(e.out, '{')
	for _, p := range pairs {
		member, keep, err := e.member(p.key, p.name, t)
		if err != nil {
			return err
		}
		if !keep {
			continue
		}
		if e.out[len(e.out)-1] != '{' {
			e.out = append(e.out, ',')
		}
		e.out = append(appendString(e.out, p.name), ':')
		if err := e.nested(p.name, p.value, member); err != nil {
			return err
		}
	}
	e.out = append(e.out, '}')
	return nil
}

// member returns the type of a map's value, and whether the value is wanted.
func (e *encoder) member(node *yaml.Node, key string, t reflect.Type) (reflect.Type, bool, error) {
	switch {
	case key == "managedFields" && slices.Contains(e.path, "metadata"):
		return nil, false, nil
	case t == nil:
		return nil, true, nil
	case t.Kind() == reflect.Map:
		return t.Elem(), true, nil
	}
	known := describe(t)
	if member, ok := known.fields[key]; ok {
		return member, true, nil
	}
	e.path = append(e.path, key)
	defer func() { e.path = e.path[:len(e.path)-1] }()
	if meant := Nearest(key, known.names); meant != "" {
		return nil, false, e.errorf(node, "unknown field; did you mean %q?", meant)
	}
	if home := known.homeOf(key); home != "" {
		return nil, false, e.doubt(node, "unknown field here, so it has no effect; it belongs under %q", home)
	}
	if len(known.names) > 16 {
		return nil, false, e.doubt(node, "unknown field; remove it")
	}
	return nil, false, e.doubt(node, "unknown field; the fields here are %s", strings.Join(known.names, ", "))
}

// pairs lists a map's entries, with those that it merges after its own.
func (e *encoder) pairs(node *yaml.Node) (pairs []pair, err error) {
	if node.Kind != yaml.MappingNode {
		return nil, e.errorf(node, "<< must name a map")
	}
	seen := make(map[string]int, len(node.Content)/2)
	var sources []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key := resolve(node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return nil, e.errorf(key, "a key must be plain text; is a {{placeholder}} left unfilled?")
		}
		name, err := e.text(key)
		if err != nil {
			return nil, err
		}
		if first, twice := seen[name]; twice {
			return nil, e.errorf(key, "duplicate key %q, first given on line %d; keep one of them", name, e.doc.offset+first)
		}
		seen[name] = key.Line
		if key.Tag == "!!merge" {
			sources = mergeSources(node.Content[i+1])
			continue
		}
		pairs = append(pairs, pair{name, key, node.Content[i+1]})
	}
	for _, source := range sources {
		merged, err := e.pairs(resolve(source))
		if err != nil {
			return nil, err
		}
		for _, p := range merged {
			if _, overridden := seen[p.name]; !overridden {
				seen[p.name] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs, nil
}

func (e *encoder) nested(step string, node *yaml.Node, t reflect.Type) error {
	e.path = append(e.path, step)
	if err := e.value(node, t); err != nil {
		return err
	}
	e.path = e.path[:len(e.path)-1]
	return nil
}

// text returns a scalar with its variables filled.
func (e *encoder) text(node *yaml.Node) (string, error) {
	if e.opts.Literal || !strings.Contains(node.Value, maskOpen) {
		return unmask(node.Value), nil
	}
	shell := slices.Contains(e.path, "command") || slices.Contains(e.path, "args")
	text, err := fill(node.Value, e.opts.Vars, shell)
	if err != nil {
		return "", e.errorf(node, "%v", err)
	}
	return text, nil
}

func (e *encoder) errorf(node *yaml.Node, format string, args ...any) *Error {
	field := strings.ReplaceAll(strings.Join(e.path, "."), ".[", "[")
	return &Error{File: e.doc.file, Line: e.doc.offset + node.Line, Field: field, Cause: fmt.Sprintf(format, args...)}
}

// doubt reports a fault that Kubernetes would let pass.
func (e *encoder) doubt(node *yaml.Node, format string, args ...any) error {
	fault := e.errorf(node, format, args...)
	if e.opts.Warn == nil {
		return fault
	}
	e.opts.Warn(fault)
	return nil
}
