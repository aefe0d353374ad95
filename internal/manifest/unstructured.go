package manifest

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MapsIn returns every map in a decoded JSON value, at any depth and in no particular order.
func MapsIn(value any) (found []map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		found = append(found, value)
		for _, nested := range value {
			found = append(found, MapsIn(nested)...)
		}
	case []any:
		for _, nested := range value {
			found = append(found, MapsIn(nested)...)
		}
	}
	return found
}

// PodTemplates returns the pods and pod templates in an object of any kind. It recognizes them by spec.containers.
func PodTemplates(object map[string]any) []map[string]any {
	return slices.DeleteFunc(MapsIn(object), func(fields map[string]any) bool {
		containers, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "containers")
		_, isList := containers.([]any)
		return !isList
	})
}

// HoldsPods reports whether an object is a pod or contains a pod template. It is false for the kind PodTemplate, which
// creates no pod by itself.
func HoldsPods(o *Object) bool {
	var fields map[string]any
	return o.Kind != "PodTemplate" && json.Unmarshal(o.JSON, &fields) == nil && len(PodTemplates(fields)) > 0
}
