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

// source describes how to read the limits of one platform.
type source struct {
	// name identifies the source in metrics and errors.
	name  string
	kinds []Kind
	// optional is set if the provider can run without the permission to list the source's kinds.
	optional bool
	// add picks the source's objects from the input, and adds their limits to the Reading.
	add func(*Reading, input)
}

// input is what a source is given to build its limits from.
type input struct {
	// objects holds the objects of all sources, from a cluster or from files.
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
	// ManifestOnly is set if the kind is read only from manifests. In a cluster, its controller has already acted on
	// it.
	ManifestOnly bool
	// StatusField names the one field of its status that is read, if any.
	StatusField string

	// mayLag is set if no ceiling depends on the kind, so that even a grant may read it from the watch.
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

// builtIn returns the Kind for a Go type of k8s.io/api. An object that does not decode is an error.
func builtIn[T any, P interface {
	*T
	metav1.Object
}](kind platforms.Kind) Kind {
	return Kind{Kind: kind, Type: reflect.TypeFor[T](), decode: func(data []byte) (metav1.Object, error) {
		object := P(new(T))
		return object, json.Unmarshal(data, object)
	}}
}

// lenient returns the Kind for a custom resource whose decoding never fails. Each object keeps its own error, so that a
// bad object stops only what depends on it.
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

// inManifestsOnly returns a copy of k with ManifestOnly set.
func (k Kind) inManifestsOnly() Kind {
	k.ManifestOnly = true
	return k
}

// allowingLag returns a copy of k with mayLag set.
func (k Kind) allowingLag() Kind {
	k.mayLag = true
	return k
}

// withStatus returns a copy of k that keeps the given field of an object's status.
func (k Kind) withStatus(field string) Kind {
	k.StatusField = field
	return k
}
