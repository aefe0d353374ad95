package placement

import (
	"encoding/binary"
	"slices"
	"strconv"
)

// TemplateClass identifies an equivalence class of templates: their new nodes accept the same pending pods in the same
// way.
type TemplateClass int

// TemplateClassOf returns a template's equivalence class, so that node groups with equivalent templates can share
// results.
func (c *Cluster) TemplateClassOf(template *Node) TemplateClass {
	if templateClass, known := c.templateClasses[template]; known {
		return templateClass
	}
	var key []byte
	for _, free := range c.freeOn(template) {
		key = binary.AppendVarint(key, free)
	}
	for _, rules := range c.rules {
		key = strconv.AppendBool(key, rules.admit(template.Object))
	}
	if c.constraints != nil {
		key = append(key, c.constraints.signatures[template]...)
	}
	templateClass, known := c.templateClassesByKey[string(key)]
	if !known {
		templateClass = TemplateClass(len(c.templateClassesByKey))
		c.templateClassesByKey[string(key)] = templateClass
	}
	c.templateClasses[template] = templateClass
	return templateClass
}

// removal is one cached call of without: from, less removed, gives left.
type removal struct{ from, removed, left []*PendingPod }

// without returns the pods that are not in removed, in their order. Results are cached, because the nodes of one group
// after another tend to take the same first few pods. The caller must not change the result.
func (c *Cluster) without(pods, removed []*PendingPod) []*PendingPod {
	if len(removed) == 0 {
		return pods
	}
	for _, last := range c.removals {
		if slices.Equal(last.removed, removed) && slices.Equal(last.from, pods) {
			return last.left
		}
	}
	isRemoved := make([]bool, len(c.Pending))
	for _, pod := range removed {
		isRemoved[pod.Index] = true
	}
	left := slices.DeleteFunc(slices.Clone(pods), func(pod *PendingPod) bool { return isRemoved[pod.Index] })
	if c.reserveCache(pods) {
		c.removals = append(c.removals, removal{pods, removed, slices.Clip(left)})
	}
	return slices.Clip(left)
}

// maxCachedPods bounds the total length of the pod lists that a Cluster caches. Beyond it, results are computed again.
const maxCachedPods = 2_000_000

// reserveCache counts a list against maxCachedPods, and reports whether it may be cached.
func (c *Cluster) reserveCache(pods []*PendingPod) bool {
	c.cachedPods += len(pods)
	return c.cachedPods <= maxCachedPods
}
