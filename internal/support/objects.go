package support

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// These phrases say what is lost when the table has no note for something. Each completes "... is not simulated, so".
const (
	unknownEffect = "whatever it does is missing from the answer"
	noPods        = "its pods are not counted"
	noLimits      = "its limits are not enforced"
)

// object holds the state of checking one manifest object against the table.
type object struct {
	*manifest.Object
	target Target
	// pods holds the pod templates found so far or, for a Pod, the object itself.
	pods     []*yamlfile.Document
	findings []Finding
	// unplayed holds the parts of the document that are not simulated.
	unplayed []yamlfile.Document
}

// CheckObject returns a finding for everything in an object that the target does not simulate and that could change the
// result: its kind, fields, labels, annotations and cases.
func (t Target) CheckObject(o *manifest.Object) []Finding {
	return append(t.check(o).findings, t.CheckKueueConfiguration(kueueConfigurationIn(o))...)
}

func (t Target) check(o *manifest.Object) *object {
	checked := &object{Object: o, target: t}
	rules := rulesOf(o.GroupVersionKind)
	i := slices.IndexFunc(rules.kindRows, func(row *Row) bool { return !row.OnlyOwned || o.Controller() != nil })
	if i < 0 {
		checked.checkUnlistedKind()
	} else if level := t.levelOf(rules.kindRows[i]); level != Harmless {
		if level == Unplayed {
			checked.addKind(rules.kindRows[i].Note)
		}
		checked.checkListedKind(rules)
	}
	checked.checkCases(rules)
	checked.checkLeftOut()
	return checked
}

// add records a finding under name. Its warning gives the file and line of at, and reads "<what> is not simulated, so
// <loss>". An empty loss stands for unknownEffect.
func (o *object) add(name string, at *yamlfile.Document, what, loss string) {
	const format = "%s:%d: %s is not simulated, so %s (in %s)"
	warning := fmt.Sprintf(format, at.File, at.Line(), what, cmp.Or(loss, unknownEffect), o)
	o.findings = append(o.findings, Finding{Name: name, Subject: o.Group + " " + o.String(), Warning: warning})
	// A case is found at the whole document, although the rest of that is simulated.
	if *at != *o.Document() || name == o.Kind {
		o.unplayed = append(o.unplayed, *at)
	}
}

// addKind records a finding for the object's kind as a whole.
func (o *object) addKind(loss string) {
	o.add(o.Kind, o.Document(), fmt.Sprintf("the kind %s of %s", o.Kind, o.GroupVersion()), loss)
}

// checkUnlistedKind checks an object whose kind the table lacks. The kind is a finding if it belongs to a platform, or
// if the object seems to hold pods or limits. Otherwise only its labels and annotations are checked.
func (o *object) checkUnlistedKind() {
	loss := o.guessLoss()
	if loss != "" || manifest.IsPlatformGroup(o.Group) {
		o.addKind(loss)
		return
	}
	o.checkKeys(o.Document().Field("metadata"))
}

// checkListedKind checks the labels, annotations, fields and pod templates of an object whose kind is in the table.
func (o *object) checkListedKind(rules *kindRules) {
	document := o.Document()
	o.checkKeys(document.Field("metadata"))
	o.checkFields(rules, document)
	o.checkUnknownFields(rules)
	if o.Kind == "Pod" {
		o.pods = append(o.pods, document)
		return
	}
	walk(document.Field("spec"), o.checkTemplate)
	if template := document.Field("template"); template != nil {
		o.checkTemplate(template)
	}
	if len(o.pods) > 0 {
		o.checkCases(rulesOf(podKind))
	}
}

// checkTemplate checks the metadata of a map that may be a template. If it is a pod template, it also checks the pod's
// fields. It reports whether to search the map for further templates, which a pod template cannot hold.
func (o *object) checkTemplate(template *yamlfile.Document) bool {
	o.checkKeys(template.Field("metadata"))
	if template.Field("spec", "containers") == nil {
		return true
	}
	o.pods = append(o.pods, template)
	o.checkFields(rulesOf(podKind), template)
	return false
}

// checkCases records a finding for each unplayed case of the rules that applies to the object.
func (o *object) checkCases(rules *kindRules) {
	for _, row := range rules.caseRows {
		if o.target.levelOf(row) == Unplayed && row.When(o) {
			o.add(string(row.Case), o.Document(), "the case "+quoted(row.Case), row.Note)
		}
	}
}

func quoted(c Case) string { return `"` + string(c) + `"` }

// checkKeys records a finding for each unplayed label and annotation of a platform. metadata may be nil.
func (o *object) checkKeys(metadata *yamlfile.Document) {
	if metadata == nil {
		return
	}
	for _, keys := range []metadataKeys{labelKeys, annotationKeys} {
		entries := metadata.Field(keys.field)
		if entries == nil {
			continue
		}
		for key, value := range entries.Entries {
			if !manifest.IsPlatformKey(key) {
				continue
			}
			if row := keys.rowOf(key, o.Filled(value)); o.target.levelOf(row) == Unplayed {
				o.add(key, value, "the "+keys.noun+" "+key, row.Note)
			}
		}
	}
}

// unlisted is the row for a key or a flag that the table lacks. Its zero Levels are Unplayed in every engine.
var unlisted = &Row{}

// metadataKeys describes either the labels or the annotations of an object.
type metadataKeys struct {
	// field is the map's name under metadata, and noun is what a warning calls one of its keys.
	field, noun string
	// listIn returns the keys that a row is about.
	listIn func(*Row) string
}

var (
	labelKeys      = metadataKeys{"labels", "label", func(row *Row) string { return row.Labels }}
	annotationKeys = metadataKeys{"annotations", "annotation", func(row *Row) string { return row.Annotations }}
)

// rowOf returns the first row that applies to a key with the given value, or unlisted if there is none.
func (m metadataKeys) rowOf(key, value string) *Row {
	for row := range rows {
		if listMatches(m.listIn(row), key) && !row.exempts(value) {
			return row
		}
	}
	return unlisted
}

// walk calls visit for each map in a value, parents first. It skips the contents of a map for which visit returns
// false. value may be nil.
func walk(value *yamlfile.Document, visit func(*yamlfile.Document) bool) {
	if value == nil || (value.IsMap() && !visit(value)) {
		return
	}
	items, _ := value.Items()
	for _, item := range items {
		walk(item, visit)
	}
	for _, nested := range value.Entries {
		walk(nested, visit)
	}
}
