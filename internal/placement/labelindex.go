package placement

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// labelIndex finds the items whose pod a selector matches, without trying them all.
type labelIndex[T comparable] struct {
	podOf       func(T) *Pod
	byNamespace map[string]*namespaceIndex[T]
}

type namespaceIndex[T comparable] struct {
	items []T
	// byLabel is by key and value. A key is filled when a selector first asks for it.
	byLabel map[string]map[string][]T
}

func newLabelIndex[T comparable](podOf func(T) *Pod) *labelIndex[T] {
	return &labelIndex[T]{podOf: podOf, byNamespace: map[string]*namespaceIndex[T]{}}
}

// add must come before any match.
func (x *labelIndex[T]) add(item T) {
	name := x.podOf(item).Namespace
	namespace := x.byNamespace[name]
	if namespace == nil {
		namespace = &namespaceIndex[T]{}
		x.byNamespace[name] = namespace
	}
	namespace.items = append(namespace.items, item)
}

func (x *labelIndex[T]) match(namespace string, selector labels.Selector) (matched []T) {
	for _, item := range x.candidates(x.byNamespace[namespace], selector) {
		if selector.Matches(*x.podOf(item).labels) {
			matched = append(matched, item)
		}
	}
	return matched
}

// candidates narrows a namespace down by the first label that must have one of some values.
func (x *labelIndex[T]) candidates(namespace *namespaceIndex[T], selector labels.Selector) []T {
	requirements, selectable := selector.Requirements()
	if namespace == nil || !selectable {
		return nil
	}
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator != selection.Equals && operator != selection.In {
			continue
		}
		var items []T
		byValue := x.byValue(namespace, requirement.Key())
		for _, value := range requirement.Values().List() {
			items = append(items, byValue[value]...)
		}
		return items
	}
	return namespace.items
}

func (x *labelIndex[T]) byValue(namespace *namespaceIndex[T], key string) map[string][]T {
	if namespace.byLabel[key] != nil {
		return namespace.byLabel[key]
	}
	byValue := map[string][]T{}
	for _, item := range namespace.items {
		if value, found := (*x.podOf(item).labels)[key]; found {
			byValue[value] = append(byValue[value], item)
		}
	}
	if namespace.byLabel == nil {
		namespace.byLabel = map[string]map[string][]T{}
	}
	namespace.byLabel[key] = byValue
	return byValue
}

// matchTerms returns the items that any of the terms matches. One may come more than once.
func (x *labelIndex[T]) matchTerms(terms []fwk.AffinityTerm, namespaceLabels map[string]labels.Set) (matched []T) {
	for _, term := range terms {
		namespaces := term.Namespaces
		if _, selectable := term.NamespaceSelector.Requirements(); selectable {
			namespaces = namespaces.Clone()
			for name := range x.byNamespace {
				if term.NamespaceSelector.Matches(namespaceLabels[name]) {
					namespaces.Insert(name)
				}
			}
		}
		for _, name := range sets.List(namespaces) {
			matched = append(matched, x.match(name, term.Selector)...)
		}
	}
	return matched
}

// keysOf lists the labels that a selector reads.
func keysOf(selector *metav1.LabelSelector) []string {
	if selector == nil {
		return nil
	}
	keys := slices.Collect(maps.Keys(selector.MatchLabels))
	for _, expression := range selector.MatchExpressions {
		keys = append(keys, expression.Key)
	}
	return keys
}
