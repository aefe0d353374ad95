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
	byNamespace map[string]*namespaceIndex[T]
}

// podLabels is all that a selector reads of a pod.
type podLabels struct {
	namespace string
	labels    *labels.Set
}

func labelsOf(pod *Pod) podLabels { return podLabels{pod.Namespace, pod.labels} }

// namespaceIndex is the part of a labelIndex for one namespace.
type namespaceIndex[T comparable] struct {
	// byLabels groups the items by interned label set. Replicas share one, so there are few sets to match.
	byLabels map[*labels.Set][]T
	// order lists the keys of byLabels as they were added, so that results are the same in each run.
	order []*labels.Set
	// byValue indexes the label sets by label key and value. A key is indexed when a selector first reads it.
	byValue map[string]map[string][]*labels.Set
}

func newLabelIndex[T comparable]() *labelIndex[T] {
	return &labelIndex[T]{byNamespace: map[string]*namespaceIndex[T]{}}
}

// add indexes an item under its pod's namespace and labels. All items must be added before the first match.
func (x *labelIndex[T]) add(item T, pod podLabels) {
	namespace := x.byNamespace[pod.namespace]
	if namespace == nil {
		namespace = &namespaceIndex[T]{byLabels: map[*labels.Set][]T{}}
		x.byNamespace[pod.namespace] = namespace
	}
	items := namespace.byLabels[pod.labels]
	if items == nil {
		namespace.order = append(namespace.order, pod.labels)
	}
	namespace.byLabels[pod.labels] = append(items, item)
}

// match returns the items in the named namespace whose labels a selector matches.
func (x *labelIndex[T]) match(namespaceName string, selector labels.Selector) (matched []T) {
	namespace := x.byNamespace[namespaceName] // candidates accepts nil.
	for _, set := range namespace.candidates(selector) {
		if selector.Matches(*set) {
			matched = append(matched, namespace.byLabels[set]...)
		}
	}
	return matched
}

// candidates returns the label sets that satisfy a selector's first Equals or In requirement, or all sets if it has
// none. It returns nil if n is nil or the selector matches nothing.
func (n *namespaceIndex[T]) candidates(selector labels.Selector) (candidates []*labels.Set) {
	requirements, selectable := selector.Requirements()
	if n == nil || !selectable {
		return nil
	}
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator != selection.Equals && operator != selection.In {
			continue
		}
		byValue := n.valuesOf(requirement.Key())
		for _, value := range requirement.Values().List() {
			candidates = append(candidates, byValue[value]...)
		}
		return candidates
	}
	return n.order
}

// valuesOf returns the label sets that have a key, by its value. The result is cached.
func (n *namespaceIndex[T]) valuesOf(key string) map[string][]*labels.Set {
	if known := n.byValue[key]; known != nil {
		return known
	}
	byValue := map[string][]*labels.Set{}
	for _, set := range n.order {
		if value, found := (*set)[key]; found {
			byValue[value] = append(byValue[value], set)
		}
	}
	if n.byValue == nil {
		n.byValue = map[string]map[string][]*labels.Set{}
	}
	n.byValue[key] = byValue
	return byValue
}

// matchTerms returns the items that any of the terms matches, in the namespaces that the term names or selects. An item
// appears once for each term that matches it.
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

// selectorKeys lists the label keys that a selector reads.
func selectorKeys(selector *metav1.LabelSelector) []string {
	if selector == nil {
		return nil
	}
	keys := slices.Collect(maps.Keys(selector.MatchLabels))
	for _, expression := range selector.MatchExpressions {
		keys = append(keys, expression.Key)
	}
	return keys
}
