// Package manifest reads Kubernetes objects from the files that users have:
// manifests, directories of them, lists, Templates and dumps.
package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"

	json "github.com/goccy/go-json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Object is one object of a file, checked against its kind's fields.
type Object struct {
	schema.GroupVersionKind
	// Namespace is empty for a kind that is known to have none.
	Namespace, Name string
	// Guessed is set if the object names no namespace and its kind is unknown, so that it may be cluster-scoped.
	Guessed bool
	// Dumped is set if it came out of a cluster.
	Dumped bool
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
func (o *Object) Place() string { return fmt.Sprintf("%s:%d", o.document.File, o.Line()) }

// Line is its first line.
func (o *Object) Line() int { return o.document.Line() }

// HasStatus reports whether a controller has seen the object. A status of zeros, as a dry run writes, is none.
func (o *Object) HasStatus() bool {
	status := o.document.Field("status")
	if status == nil {
		return false
	}
	data, _ := status.JSON(nil, yamlfile.Options{Literal: true}) // what cannot be read says nothing
	return nonZeroValue.Match(data)
}

var nonZeroValue = regexp.MustCompile(`:([1-9t]|"[^"])`)

// Text returns a field as it is written, or "".
func (o *Object) Text(keys ...string) string { return o.document.Text(keys...) }

// PartialAnnotation marks the copy of a workload in which import has only the pods that ran. The scenario applies
// the whole workload in a later step.
const PartialAnnotation = "quotamark/partial"

// IsPartial reports whether the object has the PartialAnnotation.
func (o *Object) IsPartial() bool { return o.Text("metadata", "annotations", PartialAnnotation) != "" }

// Document is the object as it is written.
func (o *Object) Document() *yamlfile.Document { return o.document }

// Filled returns a scalar of the Document with variables filled. If one is not set, the text stays as it is written.
func (o *Object) Filled(scalar *yamlfile.Document) string {
	text, err := scalar.Filled(yamlfile.Options{Vars: o.vars, Literal: o.Dumped})
	if err != nil {
		return scalar.Text()
	}
	return text
}

// EachUnknownField visits the fields of a limit or a custom workload that its Go type lacks, and that nothing reads.
func (o *Object) EachUnknownField(visit func(path []string, value *yamlfile.Document)) {
	var t reflect.Type
	if kind := workload.KindOf(o.GroupVersionKind); kind != nil && !kind.IsBuiltIn() {
		t = kind.Type
	} else if _, isLimit := SourceKind(o.GroupVersionKind); isLimit || profile.Kind.Is(o.GroupVersionKind) {
		t = typeOf(o.GroupVersionKind)
	} else {
		return
	}
	options := knownFieldsOnly(o.vars, o.Dumped)
	options.OnUnknownField = visit
	_, _ = o.document.JSON(t, options) // whoever reads the object reports its faults
}

// Controller returns nil for an object that has none.
func (o *Object) Controller() *metav1.OwnerReference {
	field := o.document.Field("metadata", "ownerReferences")
	if field == nil {
		return nil
	}
	owners, err := yamlfile.Decode[[]metav1.OwnerReference](field, knownFieldsOnly(nil, true))
	if err != nil {
		return nil
	}
	return metav1.GetControllerOf(&metav1.ObjectMeta{OwnerReferences: *owners})
}

// Only returns the object's JSON with just the fields that a type has. Their values must suit it.
func (o *Object) Only(t reflect.Type) ([]byte, error) {
	return o.document.JSON(t, knownFieldsOnly(o.vars, o.Dumped))
}

func knownFieldsOnly(vars map[string]string, literal bool) yamlfile.Options {
	return yamlfile.Options{
		Vars: vars, Literal: literal, IsUnread: isUnreadInAnyKind, Dumped: true, Warn: func(*yamlfile.Error) {},
	}
}

// Workload returns nil for an object whose kind is not in the table of workloads.
func (o *Object) Workload() (_ *workload.Workload, err error) {
	kind, data := workload.KindOf(o.GroupVersionKind), o.JSON
	if kind == nil {
		return nil, nil
	}
	// The reader has checked only the kinds whose every field it knows.
	if !kind.IsBuiltIn() {
		if data, err = o.Only(kind.Type); err != nil {
			return nil, err
		}
	}
	w, err := kind.Parse(data, o.Namespace, o.Name)
	if fault, ok := errors.AsType[*workload.FieldError](err); ok {
		return nil, o.Errorf(fault.Field, "%s", fault.Cause)
	} else if err != nil {
		return nil, o.Errorf("", "%v", err)
	}
	return w, nil
}

// AsLimits decodes an object of a quota source's kind.
func (o *Object) AsLimits(kind source.Kind) (metav1.Object, error) {
	object, err := kind.Decode(o.JSON)
	if err != nil {
		return nil, o.Errorf("", "%v", err)
	}
	object.SetNamespace(o.Namespace)
	object.SetName(o.Name)
	return object, nil
}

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
