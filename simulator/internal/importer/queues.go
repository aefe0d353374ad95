package importer

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/queues"
)

// findPods must see the pods before any workload is copied.
func (c *copier) findPods() {
	c.podsOf = map[*item][]*item{}
	for _, it := range c.items {
		if root := c.rootOf(it); it.kind == podKind.Name && !it.hasEnded && root != it {
			c.podsOf[root] = append(c.podsOf[root], it)
		}
	}
}

// keepQueue writes into a template what puts its pods into a queue of Volcano or KAI. On the cluster, those
// schedulers' controllers add that to each pod, or take a default from the scheduler's name, which is not copied.
func (c *copier) keepQueue(workload *item, template *corev1.PodTemplateSpec) {
	annotations := func(meta *metav1.ObjectMeta) map[string]string { return meta.Annotations }
	for _, key := range []string{
		queues.VolcanoPodGroupAnnotation, queues.VolcanoQueueAnnotation, queues.KAIPodGroupAnnotation,
	} {
		if value := c.commonValue(workload, annotations, key); value != "" {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, value)
		}
	}
	labels := func(meta *metav1.ObjectMeta) map[string]string { return meta.Labels }
	if value := c.commonValue(workload, labels, queues.KAIQueueLabel); value != "" {
		metav1.SetMetaDataLabel(&template.ObjectMeta, queues.KAIQueueLabel, value)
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

// commonValue is empty unless all of a workload's pods have the same value under a key.
func (c *copier) commonValue(workload *item, of func(*metav1.ObjectMeta) map[string]string, key string) (value string) {
	for i, pod := range c.podsOf[workload] {
		own := of(&pod.meta)[key]
		if i > 0 && own != value {
			return ""
		}
		value = own
	}
	return value
}
