package support

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quotamark/quotamark/internal/manifest"
)

// Prune removes from a platform's custom object every spec field that is harmless, free-form or not in the table, since
// any of those may hold a secret. It returns the names of the removed fields that could have changed a run. Objects of
// other kinds are left unchanged.
func Prune(object *unstructured.Unstructured) (lost []string) {
	rules := rulesOf(object.GroupVersionKind())
	if !rules.isClosed {
		return nil
	}
	// inherited is the row of the nearest ancestor that has one.
	var prune func(path string, value any, inherited *Row)
	prune = func(path string, value any, inherited *Row) {
		items, _ := value.([]any)
		for _, item := range items {
			prune(path, item, inherited)
		}
		fields, _ := value.(map[string]any)
		for key, nested := range fields {
			child, _ := rules.child(path, key)
			row := cmp.Or(rules.fieldRows[child], inherited)
			switch {
			case rules.parents.Has(child):
				prune(child, nested, row)
			case row == nil || row.IsFreeForm:
				lost = append(lost, rules.kind+" "+child)
				delete(fields, key)
			case row.Levels == harmless:
				delete(fields, key)
			}
		}
	}
	prune("spec", object.Object["spec"], nil)
	return lost
}

// AnnotationUse reports whether an imported copy of an object needs an annotation's key, and its value, to be simulated
// like the original. A platform's annotation that the table lacks needs only its key, by which it is counted as
// unplayed.
func AnnotationUse(key string) (needsKey, needsValue bool) {
	if !manifest.IsPlatformKey(key) {
		return false, false
	}
	row := annotationKeys.rowOf(key, "")
	return row.Levels != harmless, row != unlisted && row.Levels != harmless
}
