package support

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// The losses of what the table does not have.
const (
	unknownEffect = "whatever it does is missing from the answer"
	noPods        = "its pods are not counted"
	noLimits      = "its limits are not enforced"
)

// object is one object while it is checked.
type object struct {
	*manifest.Object
	target Target
	// pods holds its pod templates or, for a Pod, itself.
	pods     []*yamlfile.Document
	findings []Finding
}

// Object returns all that is unplayed in an object: its kind, fields, labels, annotations and cases.
func (t Target) Object(o *manifest.Object) []Finding {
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
	return checked.findings
}

// add records a finding. what starts the warning's sentence, and at is where it stands in the file.
func (o *object) add(name string, at *yamlfile.Document, what, loss string) {
	const format = "%s:%d: %s is not simulated, so %s (in %s)"
	warning := fmt.Sprintf(format, at.File, at.Line(), what, cmp.Or(loss, unknownEffect), o)
	o.findings = append(o.findings, Finding{Name: name, Subject: o.Group + " " + o.String(), Warning: warning})
}

func (o *object) addKind(loss string) {
	o.add(o.Kind, o.Document(), fmt.Sprintf("the kind %s of %s", o.Kind, o.GroupVersion()), loss)
}

// checkUnlistedKind counts any kind of a platform. Of other kinds it counts those that seem to hold pods or limits.
func (o *object) checkUnlistedKind() {
	switch loss := o.guessLoss(); {
	case loss != "" || manifest.IsPlatformGroup(o.Group):
		o.addKind(loss)
	default:
		o.checkKeys(o.Document().Field("metadata"))
	}
}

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

// checkTemplate checks the metadata of a template of any kind, and a pod template's fields. It reports whether
// there may be further templates inside.
func (o *object) checkTemplate(template *yamlfile.Document) bool {
	o.checkKeys(template.Field("metadata"))
	if template.Field("spec", "containers") == nil {
		return true
	}
	o.pods = append(o.pods, template)
	o.checkFields(rulesOf(podKind), template)
	return false
}

func (o *object) checkCases(rules *kindRules) {
	for _, row := range rules.caseRows {
		if o.target.levelOf(row) == Unplayed && row.When(o) {
			o.add(string(row.Case), o.Document(), "the case "+quoted(row.Case), row.Note)
		}
	}
}

func quoted(c Case) string { return `"` + string(c) + `"` }

// checkKeys checks the labels and annotations under the platforms' prefixes. metadata may be nil.
func (o *object) checkKeys(metadata *yamlfile.Document) {
	if metadata == nil {
		return
	}
	for _, noun := range []string{"label", "annotation"} {
		entries := metadata.Field(noun + "s")
		if entries == nil {
			continue
		}
		for key, value := range entries.Entries {
			if !manifest.IsPlatformKey(key) {
				continue
			}
			if row := rowOfKey(noun, key, o.Filled(value)); o.target.levelOf(row) == Unplayed {
				o.add(key, value, "the "+noun+" "+key, row.Note)
			}
		}
	}
}

// unlisted is the row of whatever has none.
var unlisted = &Row{}

func rowOfKey(noun, key, value string) *Row {
	for row := range rows {
		list := row.Annotations
		if noun == "label" {
			list = row.Labels
		}
		if lists(list, key) && !row.excepts(value) {
			return row
		}
	}
	return unlisted
}

// guessLoss is empty unless an object of a kind that the table lacks seems to hold pods or limits.
func (o *object) guessLoss() (loss string) {
	switch {
	case isOtherVersion(o.GroupVersionKind):
		return "the object is left out"
	case scheme.Scheme.Recognizes(o.GroupVersionKind), o.Kind == "CustomResourceDefinition":
		return ""
	case o.hasQueueLabel(o.Document()):
		return noPods
	}
	look := func(fields *yamlfile.Document) bool {
		if isContainer(fields) {
			loss = noPods
		} else if hasLimits(fields) {
			loss = cmp.Or(loss, noLimits)
		}
		return true
	}
	look(o.Document())
	for key, value := range o.Document().Entries {
		if key != "status" && key != "metadata" {
			walk(value, look)
		}
	}
	return loss
}

// isOtherVersion reports whether the table has a built-in kind, but not in this version or group.
func isOtherVersion(kind schema.GroupVersionKind) bool {
	for row := range rows {
		for _, listed := range row.Kinds {
			isSameGroup := listed.Group == kind.Group || !strings.Contains(kind.Group, ".")
			if row.isAboutKinds() && !row.OnlyOwned && listed.Name == kind.Kind && isSameGroup {
				return true
			}
		}
	}
	return false
}

// isContainer goes by the fields that most kinds give a container, wherever they keep it.
func isContainer(fields *yamlfile.Document) bool {
	return fields.Text("image") != "" || fields.Field("containers", "0") != nil ||
		fields.Field("resources", "requests", "cpu") != nil
}

func hasLimits(fields *yamlfile.Document) bool {
	return fields.Field("objects", "0", "kind") != nil ||
		slices.ContainsFunc([]string{"hard", "limits", "resourceQuotaSpec"}, func(key string) bool {
			value := fields.Field(key)
			return value != nil && (value.IsMap() || (value.Field("0") != nil && value.Field("0").IsMap()))
		})
}

// walk visits each map in a value, which may be nil. It goes on below a map if visit returns true.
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
