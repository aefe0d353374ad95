package importer

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/support"
)

// podGroupKey identifies a PodGroup. It includes the API group, since Volcano and KAI both have a kind of that name.
type podGroupKey struct{ apiGroup, namespace, name string }

// indexPods records each workload's pods and each PodGroup's queue. It must be called before any workload is copied.
func (c *copier) indexPods() {
	c.podsOf = map[*item][]*item{}
	c.podGroupQueues = map[podGroupKey]string{}
	for _, it := range c.items {
		var podGroup struct{ Spec struct{ Queue string } }
		if it.kind == "PodGroup" && json.Unmarshal(it.data, &podGroup) == nil {
			c.podGroupQueues[podGroupKey{it.groupVersion.Group, it.namespace, it.name}] = podGroup.Spec.Queue
		}
		if root := c.rootOf(it); it.kind == podKind.Name && !it.hasEnded && root != it {
			c.podsOf[root] = append(c.podsOf[root], it)
		}
	}
}

// keepQueue adds to a template the labels and annotations that put its pods into a Volcano or KAI queue. On the
// cluster, those schedulers' controllers add them to each pod, or choose a default queue by the scheduler's name, which
// is not copied.
func (c *copier) keepQueue(workload *item, template *corev1.PodTemplateSpec) {
	for _, key := range []string{queues.VolcanoPodGroupAnnotation, queues.KAIPodGroupAnnotation} {
		podGroupOf := func(pod *metav1.ObjectMeta) string { return pod.Annotations[key] }
		name, distinct := c.commonValue(workload, podGroupOf)
		// Nothing is lost if each pod simply has a PodGroup of its own.
		if distinct > 1 && distinct < len(c.podsOf[workload]) {
			c.reportDifferingPods(workload, "PodGroup")
		}
		if name != "" {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, name)
		}
	}
	if queue := c.commonQueue(workload, "Volcano queue", c.volcanoQueueOf); queue != "" {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, queues.VolcanoQueueAnnotation, queue)
	}
	if queue := c.commonQueue(workload, "KAI queue", c.kaiQueueOf); queue != "" {
		metav1.SetMetaDataLabel(&template.ObjectMeta, queues.KAIQueueLabel, queue)
	}

	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta}
	named := queues.SubmissionOf(pod)
	ownerNamesQueue := workload.meta.Annotations[queues.VolcanoQueueAnnotation] != ""
	scheduler := template.Spec.SchedulerName
	switch {
	case scheduler == queues.VolcanoScheduler && named.Volcano == (queues.Membership{}) && !ownerNamesQueue:
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, queues.VolcanoQueueAnnotation, queues.DefaultQueue)
	case scheduler == queues.KAIScheduler && named.KAI == (queues.Membership{}):
		metav1.SetMetaDataLabel(&template.ObjectMeta, queues.KAIQueueLabel, queues.KAIDefaultQueue)
	}
}

// volcanoQueueOf returns the queue of a pod's Volcano PodGroup, or else the one in the pod's annotation.
func (c *copier) volcanoQueueOf(pod *metav1.ObjectMeta) string {
	podGroup := podGroupKey{"scheduling.volcano.sh", pod.Namespace, pod.Annotations[queues.VolcanoPodGroupAnnotation]}
	return cmp.Or(c.podGroupQueues[podGroup], pod.Annotations[queues.VolcanoQueueAnnotation])
}

// kaiQueueOf returns the queue of a pod's KAI PodGroup, or else the one in the pod's label.
func (c *copier) kaiQueueOf(pod *metav1.ObjectMeta) string {
	podGroup := podGroupKey{"scheduling.run.ai", pod.Namespace, pod.Annotations[queues.KAIPodGroupAnnotation]}
	return cmp.Or(c.podGroupQueues[podGroup], pod.Labels[queues.KAIQueueLabel])
}

// commonQueue returns the queue that all of a workload's pods are in. If they differ, a template cannot express that:
// it reports the loss, and returns "".
func (c *copier) commonQueue(workload *item, what string, queueOf func(*metav1.ObjectMeta) string) string {
	queue, distinct := c.commonValue(workload, queueOf)
	if distinct > 1 {
		c.reportDifferingPods(workload, what)
	}
	return queue
}

// commonValue returns the value that all of a workload's pods have, or "" if they differ, and the number of distinct
// values.
func (c *copier) commonValue(workload *item, valueOf func(*metav1.ObjectMeta) string) (value string, distinct int) {
	values := sets.New[string]()
	for _, pod := range c.podsOf[workload] {
		meta := pod.meta
		meta.Namespace = pod.namespace
		values.Insert(valueOf(&meta))
	}
	if len(values) != 1 {
		return "", len(values)
	}
	value, _ = values.PopAny()
	return value, 1
}

// reportDifferingPods records, as not simulated, that a workload's pods differ in their queue or PodGroup.
func (c *copier) reportDifferingPods(workload *item, what string) {
	name := "workload whose pods differ in their " + what
	c.unplayed.Add(support.Finding{Name: name, Subject: fmt.Sprint(workload.key)})
}
