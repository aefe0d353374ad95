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
	// blank has only comments and directives, which the YAML parser does not take on their own.
	blank      = regexp.MustCompile(`\A(---)?([\s\v\x{85}\p{Z}]|(#|%YAML)[^\r\n]*([\r\n]|\z)|\.\.\.)*\z`)
	syntaxLine = regexp.MustCompile(`^yaml: (?:line ([0-9]+): )?(.{0,80})`)
)

// parser returns the documents in a chunk and, with an error, those before it.
type parser func(text []byte) ([]*yaml.Node, error)

func parse(text []byte, format parser) ([]*yaml.Node, error) {
	values := 0
	for _, opener := range []string{"\n", ",", "[", "{", "- ", "? "} {
		values += bytes.Count(text, []byte(opener))
	}
	if blank.Match(text) {
		return nil, nil
	} else if values > maxValues {
		return nil, fmt.Errorf("a document of more than %d values; split it with ---", maxValues)
	}
	nodes, err := format(text)
	return slices.DeleteFunc(nodes, isNull), err
}

func parseYAML(text []byte) (nodes []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(mask(string(text)))); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nodes, err
		}
		nodes = append(nodes, root.Content...)
	}
}

func parseItems(text []byte) (items []*yaml.Node, err error) {
	lists, err := parseYAML(text)
	for _, list := range lists {
		items = append(items, list.Content...)
	}
	return items, err
}

// parseJSON takes one valid value. The YAML parser would refuse its tabs and some of its escapes.
func parseJSON(text []byte) ([]*yaml.Node, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("not valid JSON: invalid UTF-8")
	}
	text = []byte(mask(string(text)))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	line, counted := 1, int64(0)
	var next func() *yaml.Node
	next = func() *yaml.Node {
		token, _ := decoder.Token()
		raw := text[counted:decoder.InputOffset()]
		line, counted = line+bytes.Count(raw, []byte("\n")), decoder.InputOffset()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token := token.(type) {
		case string:
			node.Style, node.Value = yaml.DoubleQuotedStyle, token
			if bytes.Contains(raw, []byte(`\/`)) {
				node.Value = mask(token) // Some writers escape the slash in ${SIZE/2}.
			}
		case json.Delim:
			node.Kind = map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[token]
			for decoder.More() {
				node.Content = append(node.Content, next())
			}
			_, _ = decoder.Token()
		default:
			node.Value = fmt.Sprint(cmp.Or[json.Token](token, "null"))
		}
		node.Tag = node.ShortTag()
		return node
	}
	return []*yaml.Node{next()}, nil
}

// placed gives an error in a chunk its line in the file.
func (r *reader) placed(err error, offset int) error {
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

// expand counts lines from the start of the file, and replaces aliases by what they stand for.
// It holds the trees to the limits on aliases and nesting, so that no later walk need.
func (r *reader) expand(nodes []*yaml.Node, offset, depth int, inAlias bool) error {
	for i, written := range nodes {
		node, isCopy := cmp.Or(written.Alias, written), inAlias || written.Alias != nil
		if nodes[i] = node; isCopy {
			r.aliasBytes += len(node.Value) + 8
		} else {
			node.Line += offset
		}
		if r.aliasBytes > maxAliasBytes {
			return r.errorf(node.Line, "aliases expand to more than %d MiB", maxAliasBytes>>20)
		} else if depth > maxDepth {
			return r.errorf(node.Line, "nested more than %d levels, or an alias is inside its own anchor", maxDepth)
		}
		if err := r.expand(node.Content, offset, depth+1, isCopy); err != nil {
			return err
		}
	}
	return nil
}
