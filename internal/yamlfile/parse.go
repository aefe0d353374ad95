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
	"strings"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// The limits on one document.
const (
	maxValues     = 1_500_000
	maxDepth      = 100
	maxAliasBytes = 16 << 20
)

var (
	errTooDense = fmt.Errorf("a document of more than %d values; split it with ---", maxValues)
	errTooDeep  = fmt.Errorf("nested more than %d levels deep", maxDepth)
	// blank has only comments and directives, which the YAML parser does not take on their own.
	blank = regexp.MustCompile(`\A(---)?([\s\v\x{85}\p{Z}]|(#|%YAML)[^\r\n]*[\r\n]|\.\.\.)*(#[^\r\n]*)?\z`)
)

// parse returns the documents in a chunk that are not null, and with an error those before it.
func parse(text []byte) (nodes []*yaml.Node, err error) {
	values := 0
	for _, opener := range []string{"\n", ",", "[", "{", "- ", "? "} {
		values += bytes.Count(text, []byte(opener))
	}
	if blank.Match(text) {
		return nil, nil
	}
	// YAML's flow style starts as JSON does, and JSON allows a few things that YAML does not.
	if body := bytes.TrimPrefix(text, []byte("---")); utilyaml.IsJSONBuffer(body) {
		if nodes, err := newJSONReader(bytes.NewReader(body)).all(); err == nil {
			return slices.DeleteFunc(nodes, isNull), nil
		}
	}
	if values > maxValues {
		return nil, errTooDense
	}
	for decoder := yaml.NewDecoder(strings.NewReader(mask(string(text)))); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nodes, err
		}
		nodes = append(nodes, slices.DeleteFunc(root.Content, isNull)...)
	}
}

// jsonReader builds YAML's tree from JSON's tokens, with their lines.
type jsonReader struct {
	*json.Decoder
	// onItem, if set, takes each entry of the top-level items, which then stays empty.
	onItem func(*yaml.Node) error
	// unused is what has been read past position, which is on line.
	unused       bytes.Buffer
	position     int64
	line, values int
}

func newJSONReader(in io.Reader) *jsonReader {
	j := &jsonReader{line: 1}
	j.Decoder = json.NewDecoder(io.TeeReader(in, &j.unused))
	j.UseNumber()
	return j
}

func (j *jsonReader) token() (json.Token, error) {
	token, err := j.Token()
	j.line += bytes.Count(j.unused.Next(int(j.InputOffset()-j.position)), []byte("\n"))
	j.position = j.InputOffset()
	return token, err
}

// all reads one value after another, as jq writes them.
func (j *jsonReader) all() (nodes []*yaml.Node, err error) {
	for err == nil && j.More() {
		var node *yaml.Node
		j.values = 0
		node, err = j.value(0, false)
		nodes = append(nodes, node)
	}
	if _, end := j.token(); err == nil && !errors.Is(end, io.EOF) {
		err = end
	}
	return nodes, err
}

func (j *jsonReader) value(depth int, isItems bool) (*yaml.Node, error) {
	token, err := j.token()
	if j.values++; j.values > 2*maxValues {
		err = errTooDense
	} else if depth > maxDepth {
		err = errTooDeep
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: j.line}
	if text, isText := token.(string); isText {
		node.Tag, node.Style, node.Value = "!!str", yaml.DoubleQuotedStyle, mask(text)
		return node, err
	}
	if _, opens := token.(json.Delim); !opens {
		node.Value = fmt.Sprint(cmp.Or[json.Token](token, "null"))
		node.Tag = node.ShortTag()
		return node, err
	}
	if node.Kind = yaml.SequenceNode; token == json.Delim('{') {
		node.Kind = yaml.MappingNode
	}
	for n := 0; err == nil && j.More(); n++ {
		var child *yaml.Node
		child, err = j.value(depth+1, j.onItem != nil && depth == 0 && n%2 == 1 && node.Content[n-1].Value == "items")
		if isItems && err == nil {
			err = j.onItem(child)
		} else {
			node.Content = append(node.Content, child)
		}
	}
	if err == nil {
		_, err = j.token()
	}
	return node, err
}

// aliases replaces aliases and merges by what they stand for, and holds a
// document to the limits on them and on nesting. So no later walk need do either.
type aliases struct {
	// budget is what they may still expand to.
	budget   int
	anchored map[*yaml.Node]extent
}

// extent is how large and how deep a value is when expanded.
type extent struct{ bytes, depth int }

// mergedTag marks a key that came from a merge, and gives way to any before it.
const mergedTag = "!merged"

// reset starts a chunk. Honest use of anchors grows with the file, and a bomb does not.
func (a *aliases) reset(size int) {
	*a = aliases{min(a.budget+16*size, maxAliasBytes), map[*yaml.Node]extent{}}
}

func (a *aliases) expand(place **yaml.Node) (extent, error) {
	node := *place
	if node.Kind == yaml.AliasNode {
		target, complete := a.anchored[node.Alias]
		*place, a.budget = node.Alias, a.budget-target.bytes
		switch {
		case !complete:
			return target, fmt.Errorf("line %d: the alias *%s is inside its own anchor", node.Line, node.Value)
		case a.budget < 0:
			return target, fmt.Errorf("line %d: aliases expand to more than %d MiB", node.Line, maxAliasBytes>>20)
		}
		return target, nil
	}
	own := extent{bytes: len(node.Value) + 8}
	for i := range node.Content {
		inner, err := a.expand(&node.Content[i])
		if own = (extent{own.bytes + inner.bytes, max(own.depth, inner.depth+1)}); err != nil {
			return own, err
		}
	}
	if own.depth > maxDepth {
		return own, fmt.Errorf("line %d: %w", node.Line, errTooDeep)
	}
	if node.Anchor != "" {
		a.anchored[node] = own
	}
	merge(node)
	return own, nil
}

// merge moves the entries of the maps that << names to the end of a map.
func merge(node *yaml.Node) {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		sources := node.Content[i+1 : i+2]
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		isNoMap := func(source *yaml.Node) bool { return source.Kind != yaml.MappingNode }
		if node.Content[i].Tag != "!!merge" || slices.ContainsFunc(sources, isNoMap) {
			continue
		}
		content := slices.Concat(node.Content[:i], node.Content[i+2:])
		for _, source := range sources {
			for entry := range slices.Chunk(source.Content, 2) {
				key := *entry[0]
				key.Tag = mergedTag
				content = append(content, &key, entry[1])
			}
		}
		node.Content = content
		return
	}
}
