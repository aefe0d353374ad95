package virtual

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/simulator/internal/virtual/controllers"
)

// objectStore holds the applied objects that the policy is made from.
type objectStore map[controllers.Key]metav1.Object

func newObjectStore() objectStore {
	store := objectStore{}
	store.addNamespace(metav1.NamespaceDefault)
	store.addNamespace(metav1.NamespaceSystem)
	return store
}

func namespaceKey(name string) controllers.Key { return controllers.Key{Kind: "Namespace", Name: name} }

func (s objectStore) addNamespace(name string) {
	s[namespaceKey(name)] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// projectKey is the key of an OpenShift Project, which is read as a Namespace.
func projectKey(name string) controllers.Key { return controllers.Key{Kind: "Project", Name: name} }

// storeKeyOf returns an object's key in the store. A Project and its Namespace are stored apart, so that the policy
// gets the labels and annotations of both.
func storeKeyOf(o *manifest.Object) controllers.Key {
	key := controllers.KeyOf(o)
	if key == namespaceKey(o.Name) && o.Document().Text("kind") == "Project" {
		return projectKey(o.Name)
	}
	return key
}

// hasNamespace reports whether there is a Namespace of a name, or a Project or a Profile that stands for one.
func (s objectStore) hasNamespace(name string) bool {
	profileKey := controllers.Key{Group: profile.Kind.Group, Kind: profile.Kind.Name, Name: name}
	return s[namespaceKey(name)] != nil || s[projectKey(name)] != nil || s[profileKey] != nil
}

// deleteNamespace deletes a Namespace and the objects in it.
func (s objectStore) deleteNamespace(name string) {
	maps.DeleteFunc(s, func(key controllers.Key, _ metav1.Object) bool {
		return key.Namespace == name || key == namespaceKey(name) || key == projectKey(name)
	})
}

// sorted returns the objects in an order that is the same in every run.
func (s objectStore) sorted() []metav1.Object {
	keys := slices.SortedFunc(maps.Keys(s), func(a, b controllers.Key) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	objects := make([]metav1.Object, len(keys))
	for i, key := range keys {
		objects[i] = s[key]
	}
	return objects
}
