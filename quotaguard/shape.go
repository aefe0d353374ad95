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

// shape is what pods have in common if every quota and queue that covers them charges them alike.
type shape struct {
	*placement.Spec
	// whole is Kubernetes' charge, and containers that of a quota which is ContainersOnly.
	whole, containers podCharge
	// submission is nil if no queue can cover it.
	submission *submission
	// consumes names the ProvisioningRequest whose room it takes, if any.
	consumes string
}

// podCharge is what a pod takes of a quota, by key, and of its footprint, by resource.
type podCharge struct{ usage, requests resources.Amounts }

func (s *shape) chargedBy(rule *podRule) podCharge {
	if rule.containersOnly {
		return s.containers
	}
	return s.whole
}

// shapes hands out one shape for pods that are alike. The zero value is ready.
type shapes struct {
	mu    sync.Mutex
	known map[shapeKey]*shape
}

type shapeKey struct {
	spec *placement.Spec
	queues.Submission
	nodeSelector, consumes string
}

// maxShapes bounds the table. Forgetting it costs only some sharing.
const maxShapes = 20_000

func (table *shapes) of(pod *corev1.Pod, spec *placement.Spec) *shape {
	key := shapeKey{spec: spec, Submission: queues.SubmissionOf(pod), consumes: caoptions.RequestOf(pod)}
	isSubmitted := key.Submission != queues.Submission{}
	if isSubmitted {
		key.nodeSelector = labels.Set(pod.Spec.NodeSelector).String()
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	if known := table.known[key]; known != nil {
		return known
	}
	s := &shape{Spec: spec, whole: podCharge{usageOf(spec.Pod), spec.Requests}, consumes: key.consumes}
	s.containers = s.whole
	if stripped := resources.ContainersOnly(spec.Pod); stripped != spec.Pod {
		requests := resourcehelper.PodRequests(stripped, resourcehelper.PodResourcesOptions{})
		s.containers = podCharge{usageOf(stripped), resources.From(requests)}
	}
	if isSubmitted {
		s.submission = &submission{key.Submission, maps.Clone(pod.Spec.NodeSelector), resources.Amounts{}}
		s.submission.requests.Add(spec.Requests, 1)
		s.submission.requests[corev1.ResourcePods] = 1
		if gpus := key.KAIGPUs(spec.Requests); gpus > 0 {
			s.submission.requests[resources.FractionalGPU] = gpus
		}
	}
	if table.known == nil || len(table.known) >= maxShapes {
		table.known = map[shapeKey]*shape{}
	}
	table.known[key] = s
	return s
}

func usageOf(pod *corev1.Pod) resources.Amounts {
	usage, _ := evaluator.Usage(pod) // fails only for what is not a pod
	return resources.From(usage)
}
