package auditor

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/custom"
)

var (
	volcanoQueues = custom.Kind{Group: "scheduling.volcano.sh", Plural: "queues", Versions: []string{"v1beta1"}}
	podGroups     = custom.Kind{Group: "scheduling.volcano.sh", Plural: "podgroups", Versions: []string{"v1beta1"}}
)

// onVolcanoQueue takes a capability as a quota over all namespaces, which charges only the queue's own pods.
func (a *Auditor) onVolcanoQueue(c change[*unstructured.Unstructured]) {
	spec, err := fieldOf[struct{ Capability corev1.ResourceList }](c.object, "spec")
	q := quota{volcanoQueue: c.object.GetName(), hard: amounts{}, selectors: []labels.Selector{labels.Everything()}}
	for name, most := range spec.Capability {
		if !most.IsZero() || (name != corev1.ResourceCPU && name != corev1.ResourceMemory) {
			q.hard[keysFor(name)[0]] = amountOf(name, most)
		}
	}
	a.quotas.record(q.String(), unlessGone(c.gone || err != nil, q), a.untilNow(c.since))
}

func (a *Auditor) onPodGroup(c change[*unstructured.Unstructured]) {
	spec, _ := fieldOf[struct{ Queue string }](c.object, "spec") // one that cannot be read names no queue
	queue := cmp.Or(spec.Queue, "default")
	a.podGroups.record(klog.KObj(c.object).String(), unlessGone(c.gone, queue), a.untilNow(c.since))
}

// volcanoQueueOf is empty unless a pod was surely in one queue throughout.
func (e *evidence) volcanoQueueOf(p *pod) string {
	if group := p.Annotations["scheduling.k8s.io/group-name"]; group != "" {
		return ptr.Deref(e.podGroups.constant(p.Namespace+"/"+group, e.podTime), "")
	}
	return cmp.Or(p.Annotations["scheduling.volcano.sh/queue-name"], p.Annotations["volcano.sh/queue-name"])
}
