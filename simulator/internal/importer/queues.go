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

// podGroupKey includes the API group, since Volcano and KAI both have a kind named PodGroup.
type podGroupKey struct{ apiGroup, namespace, name string }

// findPods must see the pods before any workload is copied.
func (c *copier) findPods() {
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

// keepQueue writes into a template what puts its pods into a queue of Volcano or KAI. On the cluster, those
// schedulers' controllers add that to each pod, or take a default from the scheduler's name, which is not copied.
func (c *copier) keepQueue(workload *item, template *corev1.PodTemplateSpec) {
	for _, key := range []string{queues.VolcanoPodGroupAnnotation, queues.KAIPodGroupAnnotation} {
		podGroupOf := func(pod *metav1.ObjectMeta) string { return pod.Annotations[key] }
		if name := c.commonValue(workload, "PodGroup", podGroupOf); name != "" {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, name)
		}
	}
	if queue := c.commonValue(workload, "Volcano queue", c.volcanoQueueOf); queue != "" {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, queues.VolcanoQueueAnnotation, queue)
	}
	if queue := c.commonValue(workload, "KAI queue", c.kaiQueueOf); queue != "" {
		metav1.SetMetaDataLabel(&template.ObjectMeta, queues.KAIQueueLabel, queue)
	}

	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta}
	named := queues.SubmissionOf(pod)
	ownerNamesQueue := workload.meta.Annotations[queues.VolcanoQueueAnnotation] != ""
	switch scheduler := template.Spec.SchedulerName; {
	case scheduler == queues.VolcanoScheduler && named.Volcano == (queues.Membership{}) && !ownerNamesQueue:
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, queues.VolcanoQueueAnnotation, queues.DefaultQueue)
	case scheduler == queues.KAIScheduler && named.KAI == (queues.Membership{}):
		metav1.SetMetaDataLabel(&template.ObjectMeta, queues.KAIQueueLabel, queues.KAIDefaultQueue)
	}
}

func (c *copier) volcanoQueueOf(pod *metav1.ObjectMeta) string {
	podGroup := podGroupKey{"scheduling.volcano.sh", pod.Namespace, pod.Annotations[queues.VolcanoPodGroupAnnotation]}
	return cmp.Or(c.podGroupQueues[podGroup], pod.Annotations[queues.VolcanoQueueAnnotation])
}

func (c *copier) kaiQueueOf(pod *metav1.ObjectMeta) string {
	podGroup := podGroupKey{"scheduling.run.ai", pod.Namespace, pod.Annotations[queues.KAIPodGroupAnnotation]}
	return cmp.Or(c.podGroupQueues[podGroup], pod.Labels[queues.KAIQueueLabel])
}

// commonValue returns the value that all of a workload's pods have. If they differ, a template cannot hold it:
// the result is empty, and the loss is counted unless each pod simply has a PodGroup of its own.
func (c *copier) commonValue(workload *item, what string, valueOf func(*metav1.ObjectMeta) string) string {
	values := sets.New[string]()
	for _, pod := range c.podsOf[workload] {
		meta := pod.meta
		meta.Namespace = pod.namespace
		values.Insert(valueOf(&meta))
	}
	if len(values) <= 1 {
		value, _ := values.PopAny()
		return value
	}
	if what != "PodGroup" || len(values) < len(c.podsOf[workload]) {
		name := "workload whose pods differ in their " + what
		c.unplayed.Add(support.Finding{Name: name, Subject: fmt.Sprint(workload.key)})
	}
	return ""
}
