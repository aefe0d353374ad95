package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	// blank matches a chunk with only white space, comments and directives, which the YAML parser may reject.
	blank = regexp.MustCompile(`\A(---)?([\s\v\x{85}\p{Z}]|(#|%YAML)[^\r\n]*([\r\n]|\z)|\.\.\.)*\z`)
	// syntaxLine extracts the line number and the message from an error of the YAML parser.
	syntaxLine = regexp.MustCompile(`^yaml: (?:line ([0-9]+): )?(.{0,80})`)
)

// parser parses a chunk into its documents. On an error, it also returns the documents that precede it.
type parser func(text []byte) ([]*yaml.Node, error)

// parse parses a chunk with the given parser, and drops null documents. To bound memory, it first estimates the number
// of values from the punctuation, and rejects a chunk that has too many.
func parse(text []byte, format parser) ([]*yaml.Node, error) {
	values := 0
	for _, opener := range []string{"\n", ",", "[", "{", "- ", "? "} {
		values += bytes.Count(text, []byte(opener))
	}
	if blank.Match(text) {
		return nil, nil
	}
	if values > maxValues {
		return nil, fmt.Errorf("a document of more than %d values; split it with ---", maxValues)
	}
	nodes, err := format(text)
	return slices.DeleteFunc(nodes, isNull), err
}

// parseYAML parses a series of YAML documents.
func parseYAML(text []byte) (nodes []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(mask(string(text))))
	for {
		var root yaml.Node
		err = decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return nodes, nil
		}
		if err != nil {
			return nodes, err
		}
		nodes = append(nodes, root.Content...)
	}
}

// parseItems parses a part of a YAML list, and returns each item as a document.
func parseItems(text []byte) (items []*yaml.Node, err error) {
	lists, err := parseYAML(text)
	for _, list := range lists {
		items = append(items, list.Content...)
	}
	return items, err
}

// parseJSON parses one JSON value, whose syntax the caller has checked, into a YAML tree. The YAML parser cannot do
// that, since it rejects tabs and some of JSON's escapes.
func parseJSON(text []byte) ([]*yaml.Node, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("not valid JSON: invalid UTF-8")
	}
	text = []byte(mask(string(text)))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	line := 1
	var counted int64 // the offset up to which line breaks have been counted
	var next func() *yaml.Node
	next = func() *yaml.Node {
		token, _ := decoder.Token()
		raw := text[counted:decoder.InputOffset()]
		line += bytes.Count(raw, []byte("\n"))
		counted = decoder.InputOffset()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token := token.(type) {
		case string:
			node.Style = yaml.DoubleQuotedStyle
			node.Value = token
			if bytes.Contains(raw, []byte(`\/`)) {
				node.Value = mask(token) // Some writers escape the slash in ${SIZE/2}.
			}
		case json.Delim:
			node.Kind = map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[token]
			for decoder.More() {
				node.Content = append(node.Content, next())
			}
			_, _ = decoder.Token() // The closing bracket.
		default:
			node.Value = fmt.Sprint(cmp.Or[json.Token](token, "null"))
		}
		node.Tag = node.ShortTag()
		return node
	}
	return []*yaml.Node{next()}, nil
}

// locateError turns an error from parsing a chunk into an Error with its line in the file. offset is the number of
// lines before the chunk. A nil error stays nil.
func (r *reader) locateError(err error, offset int) error {
	if err == nil {
		return nil
	}
	parts := syntaxLine.FindStringSubmatch(err.Error())
	if parts == nil {
		return r.errorf(offset+1, "%v", err)
	}
	line, _ := strconv.Atoi(parts[1]) // The parser leaves it out for the first line.
	return r.errorf(offset+max(line, 1), "not valid YAML: %s", parts[2])
}

// expand adds offset to each node's line, so that lines count from the start of the file, and replaces each alias with
// its anchor's node. It enforces the limits on aliases and nesting, so that later walks of the tree need not. inAlias
// is true below an alias, where the lines have already been adjusted.
func (r *reader) expand(nodes []*yaml.Node, offset, depth int, inAlias bool) error {
	for i, original := range nodes {
		node := cmp.Or(original.Alias, original)
		isCopy := inAlias || original.Alias != nil
		nodes[i] = node
		if isCopy {
			r.aliasBytes += len(node.Value) + 8
		} else {
			node.Line += offset
		}
		if r.aliasBytes > maxAliasBytes {
			return r.errorf(node.Line, "aliases expand to more than %d MiB", maxAliasBytes>>20)
		}
		if depth > maxDepth {
			return r.errorf(node.Line, "nested more than %d levels, or an alias is inside its own anchor", maxDepth)
		}
		if err := r.expand(node.Content, offset, depth+1, isCopy); err != nil {
			return err
		}
	}
	return nil
}
