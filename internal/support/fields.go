package support

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// kindRules indexes the table's rows about one kind.
type kindRules struct {
	kind string
	// kindRows are about the kind as a whole, and caseRows about situations that Row.When detects in an object.
	kindRows, caseRows []*Row
	// fieldRows maps a field's path to its row.
	fieldRows map[string]*Row
	// parents holds the paths that have rows below them.
	parents sets.Set[string]
	// isClosed is true if the table must list every spec field, so that a field with no row counts as unplayed. That
	// holds for a platform's custom kinds.
	isClosed bool
}

var rulesByKind sync.Map // schema.GroupVersionKind to *kindRules

// rulesOf returns the rules for a kind, building and caching them on first use. They are empty for an unlisted kind.
func rulesOf(kind schema.GroupVersionKind) *kindRules {
	if known, found := rulesByKind.Load(kind); found {
		return known.(*kindRules)
	}
	rules := &kindRules{kind: kind.Kind, fieldRows: map[string]*Row{}, parents: sets.New[string]()}
	for row := range rows {
		if !row.hasKind(kind) {
			continue
		}
		switch {
		case row.isAboutKinds():
			rules.kindRows = append(rules.kindRows, row)
		case row.Case != "":
			rules.caseRows = append(rules.caseRows, row)
		default:
			rules.addFields(row)
		}
	}
	rules.isClosed = len(rules.fieldRows) > 0 && manifest.IsPlatformGroup(kind.Group) && !scheme.Scheme.Recognizes(kind)
	rulesByKind.Store(kind, rules)
	return rules
}

// addFields indexes a row under each of its field paths, and records the ancestors of those paths.
func (r *kindRules) addFields(row *Row) {
	for path := range strings.FieldsSeq(row.Fields) {
		r.fieldRows[path] = row
		for i, char := range path {
			if char == '.' {
				r.parents.Insert(path[:i])
			}
		}
	}
}

// child returns the path of the field key under parent, and whether the table has a row at or below that path. If the
// table matches the key only with a wildcard, the path has * in place of the key.
func (r *kindRules) child(parent, key string) (path string, isListed bool) {
	for _, step := range []string{key, "*"} {
		path = strings.TrimPrefix(parent+"."+step, ".")
		if r.fieldRows[path] != nil || r.parents.Has(path) {
			return path, true
		}
	}
	return strings.TrimPrefix(parent+"."+key, "."), false
}

// checkFields checks an object, or a pod template, against the rows about fields.
func (o *object) checkFields(rules *kindRules, document *yamlfile.Document) {
	if len(rules.fieldRows) == 0 {
		return
	}
	for key, value := range document.Entries {
		if path, isListed := rules.child("", key); isListed {
			o.checkField(rules, path, value, !rules.isClosed)
		}
	}
}

// checkField records a finding if the field at a listed path is set and unplayed, and otherwise checks the fields below
// it. isCovered says whether fields with no row are accepted, because an ancestor has a row or the kind is not closed.
// If they are not, each is a finding.
func (o *object) checkField(rules *kindRules, path string, value *yamlfile.Document, isCovered bool) {
	if row := rules.fieldRows[path]; row != nil {
		applies := !value.IsEmpty() && !o.target.exempts(row, o.Filled(value)) && (row.When == nil || row.When(o))
		if applies && o.target.levelOf(row) == Unplayed {
			o.addField(rules, path, value, row.Note)
			return
		}
		isCovered = true
	}
	if !rules.parents.Has(path) {
		return
	}
	items, isList := value.Items()
	if !isList {
		items = append(items, value)
	}
	for _, item := range items {
		for key, nested := range item.Entries {
			if child, isListed := rules.child(path, key); isListed {
				o.checkField(rules, child, nested, isCovered)
			} else if !isCovered {
				o.addField(rules, child, nested, "")
			}
		}
	}
}

// checkUnknownFields records a finding for each spec field that the kind's Go type lacks, and that is therefore not
// read, although the table says that its parent is simulated.
func (o *object) checkUnknownFields(rules *kindRules) {
	o.EachUnknownField(func(steps []string, value *yamlfile.Document) {
		var path string
		var isListed bool
		level := Simulated // that of the deepest row on the path
		for _, step := range steps {
			// The table's paths leave out list indexes.
			if !strings.HasPrefix(step, "[") {
				path, isListed = rules.child(path, step)
			}
			if row := rules.fieldRows[path]; row != nil {
				level = o.target.levelOf(row)
			}
		}
		if steps[0] == "spec" && !isListed && level == Simulated {
			o.addField(rules, path, value, "")
		}
	})
}

// addField records a finding for a field of the object, or of one of its pod templates. loss may be empty.
func (o *object) addField(rules *kindRules, path string, value *yamlfile.Document, loss string) {
	what := path
	if rules.kind != o.Kind {
		what = "a pod's " + path
	}
	o.add(rules.kind+" "+path, value, what, loss)
}
