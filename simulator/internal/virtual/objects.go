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

// objectStore holds the applied objects that the policy is made from, by the namespace that they are in or stand for.
// The others are under "".
type objectStore map[string]map[controllers.Key]metav1.Object

func newObjectStore() objectStore {
	store := objectStore{}
	store.addNamespace(metav1.NamespaceDefault)
	store.addNamespace(metav1.NamespaceSystem)
	return store
}

func namespaceKey(name string) controllers.Key { return controllers.Key{Kind: "Namespace", Name: name} }

// namespaceOf returns the namespace that an object is in or stands for.
func namespaceOf(key controllers.Key) string {
	if key == namespaceKey(key.Name) || key == projectKey(key.Name) {
		return key.Name
	}
	return key.Namespace
}

// affectsOnlyItsNamespace reports whether an object matters to no other namespace, unless an object of a custom kind
// relates them.
func affectsOnlyItsNamespace(key controllers.Key) bool {
	return key.Group == "" && slices.Contains([]string{"Namespace", "Project", "ResourceQuota", "LimitRange"}, key.Kind)
}

func (s objectStore) get(key controllers.Key) metav1.Object { return s[namespaceOf(key)][key] }

func (s objectStore) put(key controllers.Key, object metav1.Object) {
	namespace := namespaceOf(key)
	if s[namespace] == nil {
		s[namespace] = map[controllers.Key]metav1.Object{}
	}
	s[namespace][key] = object
}

func (s objectStore) delete(key controllers.Key) { delete(s[namespaceOf(key)], key) }

func (s objectStore) addNamespace(name string) {
	s.put(namespaceKey(name), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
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
	return s.get(namespaceKey(name)) != nil || s.get(projectKey(name)) != nil || s.get(profileKey) != nil
}

// deleteNamespace deletes a Namespace and the objects in it.
func (s objectStore) deleteNamespace(name string) { delete(s, name) }

// all returns the objects in an order that is the same in every run.
func (s objectStore) all() []metav1.Object { return s.sorted(slices.Collect(maps.Keys(s))...) }

// sorted is like all, but returns only the objects under some namespaces.
func (s objectStore) sorted(namespaces ...string) []metav1.Object {
	var keys []controllers.Key
	for _, namespace := range namespaces {
		keys = slices.AppendSeq(keys, maps.Keys(s[namespace]))
	}
	slices.SortFunc(keys, func(a, b controllers.Key) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	objects := make([]metav1.Object, len(keys))
	for i, key := range keys {
		objects[i] = s.get(key)
	}
	return objects
}
