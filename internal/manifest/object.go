// Package manifest reads Kubernetes objects from users' files: manifests, directories of them, lists, OpenShift
// Templates, and dumps, which are the output of kubectl get. Errors name the file, the line and the field.
package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"

	json "github.com/goccy/go-json"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Object is one Kubernetes object read from a file. If its kind is known, its fields have been checked.
type Object struct {
	schema.GroupVersionKind
	// Namespace and Name identify the object, after defaulting. Namespace is empty for a cluster-scoped kind.
	Namespace, Name string
	// NamespaceGuessed is true if Namespace was defaulted for an object of an unknown kind, which may really be
	// cluster-scoped.
	NamespaceGuessed bool
	// Dumped is true if the object was exported from a cluster. See IsDumped.
	Dumped bool
	// JSON is the object with its variables substituted. It is nil if Reader.Wants rejected the kind.
	JSON []byte

	document *yamlfile.Document
	vars     map[string]string
}

// String names the object in messages, as "Kind namespace/name" or "Kind name".
func (o *Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Location returns where the object starts, as "file:line".
func (o *Object) Location() string { return fmt.Sprintf("%s:%d", o.document.File, o.Line()) }

// Line returns the number of the object's first line in its file.
func (o *Object) Line() int { return o.document.Line() }

// HasStatus reports whether a controller has written the object's status. A status that holds only zero values, as
// kubectl --dry-run writes, does not count.
func (o *Object) HasStatus() bool {
	status := o.document.Field("status")
	if status == nil {
		return false
	}
	data, _ := status.JSON(nil, yamlfile.Options{Literal: true}) // an unreadable status counts as empty
	return nonZeroValue.Match(data)
}

// nonZeroValue matches a JSON field whose value is a number of at least 1, true, or a non-empty string.
var nonZeroValue = regexp.MustCompile(`:([1-9t]|"[^"])`)

// Text returns the scalar under the given keys without substituting variables, or "" if there is none.
func (o *Object) Text(keys ...string) string { return o.document.Text(keys...) }

// PartialAnnotation marks a copy of a workload that quotamark-sim import has scaled down to the pods that were running.
// The imported scenario applies the whole workload in a later step.
const PartialAnnotation = "quotamark/partial"

// IsPartial reports whether the object has the PartialAnnotation.
func (o *Object) IsPartial() bool { return o.Text("metadata", "annotations", PartialAnnotation) != "" }

// Document returns the parsed YAML of the object, with its line numbers.
func (o *Object) Document() *yamlfile.Document { return o.document }

// Filled returns a scalar of the object's Document with variables substituted. If a variable is not set, it returns the
// text as it is written.
func (o *Object) Filled(scalar *yamlfile.Document) string {
	text, err := scalar.Filled(yamlfile.Options{Vars: o.vars, Literal: o.Dumped})
	if err != nil {
		return scalar.Text()
	}
	return text
}

// EachUnknownField calls visit for each field that the object's Go type lacks, and that is therefore never read. It
// does so only for custom workloads, Kubeflow Profiles and the kinds that quota sources read.
func (o *Object) EachUnknownField(visit func(path []string, value *yamlfile.Document)) {
	var t reflect.Type
	if kind := workload.KindOf(o.GroupVersionKind); kind != nil && !kind.IsBuiltIn() {
		t = kind.Type
	} else if _, isQuota := SourceKind(o.GroupVersionKind); isQuota || profile.Kind.Is(o.GroupVersionKind) {
		t = typeOf(o.GroupVersionKind)
	} else {
		return
	}
	options := knownFieldsOnly(o.vars, o.Dumped)
	options.OnUnknownField = visit
	_, _ = o.document.JSON(t, options) // errors are reported when the object is decoded
}

// Controller returns the owner reference of the object's controller, or nil if it has none.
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

// knownFieldsJSON returns the object's JSON with only the fields that type t has. It fails if a value does not suit its
// field's type.
func (o *Object) knownFieldsJSON(t reflect.Type) ([]byte, error) {
	return o.document.JSON(t, knownFieldsOnly(o.vars, o.Dumped))
}

// knownFieldsOnly returns options that drop unknown fields silently. If literal is true, vars are not substituted.
func knownFieldsOnly(vars map[string]string, literal bool) yamlfile.Options {
	return yamlfile.Options{
		Vars: vars, Literal: literal, IsUnread: isUnreadInAnyKind, Dumped: true, Warn: func(*yamlfile.Error) {},
	}
}

// Workload parses the object into its pod sets. It returns nil and no error if the kind is not a workload.
func (o *Object) Workload() (_ *workload.Workload, err error) {
	kind := workload.KindOf(o.GroupVersionKind)
	if kind == nil {
		return nil, nil
	}
	data := o.JSON
	// The Reader has already checked a built-in kind. Check a custom kind now, against the fields that are read.
	if !kind.IsBuiltIn() {
		data, err = o.knownFieldsJSON(kind.Type)
		if err != nil {
			return nil, err
		}
	}
	w, err := kind.Parse(data, o.Namespace, o.Name)
	if fieldErr, ok := errors.AsType[*workload.FieldError](err); ok {
		return nil, o.Errorf(fieldErr.Field, "%s", fieldErr.Cause)
	}
	if err != nil {
		return nil, o.Errorf("", "%v", err)
	}
	if err := o.checkQueuedJob(w); err != nil {
		return nil, err
	}
	return w, nil
}

// checkQueuedJob refuses a new Job, or a CronJob's, that Kueue's webhook would refuse. A Job from a cluster has passed
// that check, and Kueue may have lowered its parallelism since.
func (o *Object) checkQueuedJob(w *workload.Workload) error {
	if o.Dumped || o.HasStatus() || o.Group != batchv1.GroupName ||
		len(w.PodSets) == 0 || w.Labels[queues.QueueLabel] == "" {
		return nil
	}
	annotation, cause := kueue.CheckNewJob(w.Jobs()[0], w.PodSets[0].Count)
	if cause == "" {
		return nil
	}
	return o.Errorf("metadata.annotations["+annotation+"]", "%s", cause)
}

// AsQuotaObject decodes an object that a quota source reads, such as a ResourceQuota. kind comes from SourceKind.
func (o *Object) AsQuotaObject(kind source.Kind) (metav1.Object, error) {
	object, err := kind.Decode(o.JSON)
	if err != nil {
		return nil, o.Errorf("", "%v", err)
	}
	object.SetNamespace(o.Namespace)
	object.SetName(o.Name)
	return object, nil
}

// Strings decodes a top-level field, such as a ConfigMap's data, as a map of strings. It returns nil if the field is
// missing or is no such map. If a variable in the field is not set, the map is returned as it is written.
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

// As decodes an object into a T, and gives it the object's namespace and name. It uses goccy/go-json, because
// encoding/json would account for a sixth of the time of reading a large dump.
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
