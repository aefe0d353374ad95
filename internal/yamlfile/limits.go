package yamlfile

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The limits on one file. A list's items count as documents of their own, so
// a dump of a large cluster is never held whole.
const (
	maxFileBytes     = 8 << 30
	maxDocumentBytes = 8 << 20
	maxValues        = 1_500_000
	maxDocuments     = 5_000_000
	maxAliasBytes    = 16 << 20
	maxBlankBytes    = 16 << 20
	maxDepth         = 100
)

// isTooDense is asked before parsing, which takes some 200 bytes for each value.
func isTooDense(text []byte) bool {
	values := 0
	for _, opener := range []string{"\n", ",", "[", "{", "- ", "? "} {
		values += bytes.Count(text, []byte(opener))
	}
	return values > maxValues
}

// extent is how large and how deep a value is with its aliases expanded.
type extent struct{ bytes, depth int }

// meter holds one document to the limits on nesting and aliases, so that no later walk need.
type meter struct {
	// budget is what aliases may still expand to.
	budget   int
	anchored map[*yaml.Node]extent
}

// measure returns the node at fault with its error.
func (m *meter) measure(node *yaml.Node) (extent, *yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		target, complete := m.anchored[node.Alias]
		if !complete {
			return target, node, fmt.Errorf("the alias *%s is inside its own anchor", node.Value)
		}
		if m.budget -= target.bytes; m.budget < 0 {
			return target, node, fmt.Errorf("aliases expand to more than %d MiB", maxAliasBytes>>20)
		}
		return target, nil, nil
	}
	own := extent{bytes: len(node.Value) + 8}
	for _, child := range node.Content {
		inner, at, err := m.measure(child)
		if err != nil {
			return own, at, err
		}
		own = extent{own.bytes + inner.bytes, max(own.depth, inner.depth+1)}
	}
	if own.depth > maxDepth {
		return own, node, fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	if node.Anchor != "" {
		m.anchored[node] = own
	}
	return own, nil, nil
}
