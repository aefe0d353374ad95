package quotaguard

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// podClass is what pods have in common if every quota and queue that covers them charges them alike.
type podClass struct {
	*placement.Spec
	// whole is what Kubernetes charges a pod, and containers what a quota that is ContainersOnly does.
	whole, containers podCharge
	// submission is nil if the pods name no queue.
	submission *submission
	// consumes names the ProvisioningRequest whose room the pods take, if any.
	consumes string
}

// podCharge is what a pod takes of a quota.
type podCharge struct {
	// usage is by the quota's keys, such as limits.cpu, and requests by resource, as a footprint counts.
	usage, requests resources.Amounts
}

// submission is how the pods of a class are submitted to queues.
type submission struct {
	queues.Submission
	nodeSelector labels.Set
	// requests includes the pod itself, as one of the resource "pods".
	requests resources.Amounts
}

func (c *podClass) chargedBy(rule *podRule) podCharge {
	if rule.containersOnly {
		return c.containers
	}
	return c.whole
}

// queueUsage returns what a queue is charged for one of the pods, on a node with the given labels. Those are nil for a
// pod without a node. The caller must not change the Requests.
func (c *podClass) queueUsage(nodeLabels labels.Set) queues.PodUsage {
	by := c.submission
	return queues.PodUsage{Requests: by.requests, NodeSelector: by.nodeSelector, NodeLabels: nodeLabels}
}

// podClasses hands out one podClass for all pods that are alike. The zero value is ready to use.
type podClasses struct {
	mu    sync.Mutex
	known map[podClassKey]*podClass
}

type podClassKey struct {
	spec *placement.Spec
	queues.Submission
	nodeSelector, consumes string
}

// maxPodClasses bounds the table, which is emptied when it is full. That only costs some sharing.
const maxPodClasses = 20_000

func (table *podClasses) of(pod *corev1.Pod, spec *placement.Spec) *podClass {
	key := podClassKey{spec: spec, Submission: queues.SubmissionOf(pod), consumes: caoptions.RequestOf(pod)}
	isSubmitted := key.Submission != queues.Submission{}
	if isSubmitted {
		key.nodeSelector = labels.Set(pod.Spec.NodeSelector).String()
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	if known := table.known[key]; known != nil {
		return known
	}
	class := &podClass{Spec: spec, whole: podCharge{usageOf(spec.Pod), spec.Requests}, consumes: key.consumes}
	class.containers = class.whole
	if stripped := resources.ContainersOnly(spec.Pod); stripped != spec.Pod {
		requests := resourcehelper.PodRequests(stripped, resourcehelper.PodResourcesOptions{})
		class.containers = podCharge{usageOf(stripped), resources.From(requests)}
	}
	if isSubmitted {
		class.submission = newSubmission(key.Submission, pod.Spec.NodeSelector, spec.Requests)
	}
	if table.known == nil || len(table.known) >= maxPodClasses {
		table.known = map[podClassKey]*podClass{}
	}
	table.known[key] = class
	return class
}

// newSubmission adds what only queues count: the pod itself and, for KAI, all its GPUs, whole or not, in thousandths.
func newSubmission(to queues.Submission, nodeSelector labels.Set, requests resources.Amounts) *submission {
	s := &submission{Submission: to, nodeSelector: maps.Clone(nodeSelector), requests: resources.Amounts{}}
	s.requests.Add(requests, 1)
	s.requests[corev1.ResourcePods] = 1
	if gpus := to.KAIGPUs(requests); gpus > 0 {
		s.requests[resources.FractionalGPU] = gpus
	}
	return s
}

// usageOf returns what a ResourceQuota charges for a pod, by key.
func usageOf(pod *corev1.Pod) resources.Amounts {
	usage, _ := evaluator.Usage(pod) // fails only for what is not a pod
	return resources.From(usage)
}
