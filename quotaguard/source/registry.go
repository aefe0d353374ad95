package source

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
)

// registry lists the sources. Each may amend what those before it have read.
func registry() []source {
	return []source{
		core, kubeSphere, openShift, capsuleSource, kueueSource, volcano, kai, deviceClasses,
	}
}

// source is the limits of one platform.
type source struct {
	// name labels it in metrics and errors.
	name  string
	kinds []Kind
	// optional is set if the provider can do without the permission to list its kinds.
	optional bool
	add      func(*Reading, found)
}

// found is what was read of a cluster, or of files.
type found struct {
	// objects is of every source.
	objects []metav1.Object
	// denied names a permission that this source lacks, although its kinds are installed.
	denied error
}

// Kind is a kind of object that limits are read from.
type Kind struct {
	platforms.Kind
	// Type is the Go type that its JSON is read into.
	Type reflect.Type
	// IsClusterQuota is set if each object is one quota over the namespaces that it selects.
	IsClusterQuota bool
	// ManifestOnly is set if the provider does not read it from a cluster, where its controller has acted on it.
	ManifestOnly bool
	// StatusField names the one field of its status that is read, if any.
	StatusField string

	// mayLag is set if no ceiling rests on it, so that even a grant takes it from the watch.
	mayLag bool
	decode func([]byte) (metav1.Object, error)
}

// Kinds lists the kinds of every source.
func Kinds() (kinds []Kind) {
	for _, s := range registry() {
		kinds = append(kinds, s.kinds...)
	}
	return kinds
}

// Decode reads an object of this kind from its JSON, for Assemble.
func (k Kind) Decode(data []byte) (metav1.Object, error) { return k.decode(data) }

// builtIn is a kind that has a Go type in k8s.io/api.
func builtIn[T any, P interface {
	*T
	metav1.Object
}](kind platforms.Kind) Kind {
	return Kind{Kind: kind, Type: reflect.TypeFor[T](), decode: func(data []byte) (metav1.Object, error) {
		object := P(new(T))
		return object, json.Unmarshal(data, object)
	}}
}

// lenient is a kind whose objects keep their own errors, so that each stops only what depends on it.
func lenient[T any, P interface {
	*T
	platforms.Resource
}](kind platforms.Kind) Kind {
	return Kind{Kind: kind, Type: reflect.TypeFor[T](), decode: func(data []byte) (metav1.Object, error) {
		object := P(new(T))
		platforms.Decode(data, object)
		// An item of a typed list does not name its kind.
		if meta := object.Envelope(); meta.Kind == "" {
			meta.SetGroupVersionKind(kind.GroupVersionKind())
		}
		return object, nil
	}}
}

func (k Kind) inManifestsOnly() Kind {
	k.ManifestOnly = true
	return k
}

func (k Kind) lagging() Kind {
	k.mayLag = true
	return k
}

func (k Kind) withStatus(field string) Kind {
	k.StatusField = field
	return k
}
