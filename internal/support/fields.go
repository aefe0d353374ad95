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

// kindRules is the table's rows about one kind.
type kindRules struct {
	kind               string
	kindRows, caseRows []*Row
	fieldRows          map[string]*Row
	// parents holds the paths that have rows below them.
	parents sets.Set[string]
	// isClosed is set if a spec field that has no row is unplayed. That holds for a platform's custom kinds.
	isClosed bool
}

var rulesByKind sync.Map // schema.GroupVersionKind to *kindRules

func rulesOf(kind schema.GroupVersionKind) *kindRules {
	if known, found := rulesByKind.Load(kind); found {
		return known.(*kindRules)
	}
	rules := &kindRules{kind: kind.Kind, fieldRows: map[string]*Row{}, parents: sets.New[string]()}
	for row := range rows {
		switch {
		case !row.hasKind(kind):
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

// child returns the path of a map's key as the table writes it, and whether the table has it.
func (r *kindRules) child(parent, key string) (path string, isListed bool) {
	for _, step := range []string{key, "*"} {
		if path = strings.TrimPrefix(parent+"."+step, "."); r.fieldRows[path] != nil || r.parents.Has(path) {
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

// checkField takes a path that the table has. isCovered is set if a row above it holds for the fields that have none.
func (o *object) checkField(rules *kindRules, path string, value *yamlfile.Document, isCovered bool) {
	if row := rules.fieldRows[path]; row != nil {
		applies := !value.IsEmpty() && !row.excepts(o.Filled(value)) && (row.When == nil || row.When(o))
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

// checkUnknownFields finds the fields inside a simulated one that the kind's Go type lacks, and so are not read.
func (o *object) checkUnknownFields(rules *kindRules) {
	o.EachUnknownField(func(steps []string, value *yamlfile.Document) {
		path, isListed, level := "", false, Simulated
		for _, step := range steps {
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

func (o *object) addField(rules *kindRules, path string, value *yamlfile.Document, loss string) {
	what := path
	if rules.kind != o.Kind {
		what = "a pod's " + path
	}
	o.add(rules.kind+" "+path, value, what, loss)
}
