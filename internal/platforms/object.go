// Package platforms lists and decodes the custom resources of other projects, without importing their Go types. Each
// package below it models one project or convention, such as Kueue or Capsule.
package platforms

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// Object holds the fields that every kind has. A kind's type embeds it.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            json.RawMessage `json:"status"`

	// Err is set if a field had the wrong type. The other fields have still been read.
	Err error `json:"-"`
}

// Resource is a pointer to a type that embeds Object.
type Resource interface {
	metav1.Object
	Envelope() *Object
}

// Envelope returns the embedded Object.
func (o *Object) Envelope() *Object { return o }

// Reference returns a reference to the object, such as an Event needs.
func (o *Object) Reference() corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID,
	}
}

// Errorf returns an error that names the object. The format should start with the field.
func (o *Object) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s %s: %w", o.Kind, klog.KObj(o), fmt.Errorf(format, args...))
}

// Decode reads what it can of an object's JSON, and leaves any error in its Err.
func Decode(data []byte, into Resource) {
	err := json.Unmarshal(data, into)
	o := into.Envelope()
	o.ManagedFields = nil
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		o.Err = o.Errorf("%s: cannot be a JSON %s", wrong.Field, wrong.Value)
	} else if err != nil {
		o.Err = o.Errorf("spec: %w", err)
	}
}

// OfType picks the objects of one Go type, and sorts them by namespace and name.
func OfType[T metav1.Object](objects []metav1.Object) (picked []T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			picked = append(picked, typed)
		}
	}
	slices.SortStableFunc(picked, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return picked
}
