package support

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quotamark/quotamark/internal/manifest"
)

// Prune removes from a platform's object every spec field that is harmless, free-form or not in the table, since
// any of those may hold a secret. It returns the names of the removed ones that could have changed a run.
func Prune(object *unstructured.Unstructured) (lost []string) {
	rules := rulesOf(object.GroupVersionKind())
	if !rules.isClosed {
		return nil
	}
	var prune func(path string, value any, above *Row)
	prune = func(path string, value any, above *Row) {
		items, _ := value.([]any)
		for _, item := range items {
			prune(path, item, above)
		}
		fields, _ := value.(map[string]any)
		for key, nested := range fields {
			child, _ := rules.child(path, key)
			row := cmp.Or(rules.fieldRows[child], above)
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

// AnnotationUse says what a copy of an object needs of an annotation, so that a run treats it as the original.
// One that the table lacks is counted by its key alone.
func AnnotationUse(key string) (needsKey, needsValue bool) {
	if !manifest.IsPlatformKey(key) {
		return false, false
	}
	row := rowOfKey("annotation", key, "")
	return row.Levels != harmless, row != unlisted && row.Levels != harmless
}
