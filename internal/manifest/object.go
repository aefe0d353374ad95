// Package manifest reads Kubernetes objects from the files that users have:
// manifests, directories of them, lists, Templates and dumps.
package manifest

import (
	json "github.com/goccy/go-json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/yamlfile"
)

// Object is one object of a file, checked against its kind's fields.
type Object struct {
	schema.GroupVersionKind
	// Namespace is empty for a kind that is known to have none.
	Namespace, Name string
	// Guessed is set if the object names no namespace and its kind is unknown, so that it may be cluster-scoped.
	Guessed bool
	// JSON is the object as written, with variables filled.
	JSON []byte

	document *yamlfile.Document
	vars     map[string]string
}

func (o *Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Place is the object's file and line.
func (o *Object) Place() string { return o.document.Place() }

// HasStatus reports whether a controller has seen the object.
func (o *Object) HasStatus() bool { return o.document.Field("status", "conditions") != nil }

// Strings returns a top-level field as a map of strings, even for a kind that was not checked.
// If a variable in the field is not set, the map is returned as it is written.
func (o *Object) Strings(key string) map[string]string {
	if field := o.document.Field(key); field != nil {
		for _, options := range []yamlfile.Options{{Vars: o.vars}, {Literal: true}} {
			if entries, err := yamlfile.Decode[map[string]string](field, options); err == nil {
				return *entries
			}
		}
	}
	return nil
}

// Errorf returns an error that names the object's file, and the field's line.
func (o *Object) Errorf(field, format string, args ...any) error {
	err := o.document.Errorf(field, format, args...)
	err.Cause += " (in " + o.String() + ")"
	return err
}

// As decodes an object into its Go type. encoding/json would take a sixth of the time of a large dump.
func As[T any](o *Object) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(o.JSON, value); err != nil {
		return nil, o.Errorf("", "%v", err)
	}
	if meta, ok := any(value).(metav1.Object); ok {
		meta.SetNamespace(o.Namespace)
		meta.SetName(o.Name)
	}
	return value, nil
}
