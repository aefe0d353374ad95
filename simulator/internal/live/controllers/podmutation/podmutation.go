// Package podmutation adapts new pods to the simulated cluster: it gives a tenant's pods the toleration for its nodes,
// keeps hollow-node pods from the scheduler, and removes lifecycle hooks.
package podmutation

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
)

// Mutator changes pods as they are created.
type Mutator struct {
	QuotaLister *quotalister.Lister
	// Tenants holds the tenants of dedicated groups, whose pods get a toleration for those groups' nodes.
	Tenants []nodegroup.Tenant
	// RunLabels are the run's labels. In an existing cluster, the run's nodes also have them as taints.
	RunLabels map[string]string
}

// AddTolerations lets a pod onto the run's nodes, and onto those of each tenant that its namespace belongs to.
func (m *Mutator) AddTolerations(ctx context.Context, namespace string, pod *corev1.PodSpec) error {
	for key, value := range m.RunLabels {
		toleration := corev1.Toleration{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
		pod.Tolerations = append(pod.Tolerations, toleration)
	}
	if len(m.Tenants) == 0 {
		return nil
	}
	quotas, err := m.QuotaLister.ClusterQuotasOf(ctx, namespace)
	if err != nil {
		return err
	}
	candidates := []nodegroup.Tenant{{Namespace: namespace}}
	for _, quota := range quotas {
		candidates = append(candidates, nodegroup.Tenant{ClusterQuota: quota.Object.Name})
	}
	for _, tenant := range candidates {
		if slices.Contains(m.Tenants, tenant) {
			admission.TolerateTenant(pod, tenant)
		}
	}
	return nil
}

// tolerateQueue lets a pod onto the nodes of its ClusterQueue, which a real Kueue does not do. Kueue names that queue
// on a Job's pods. A pod that it admits by itself names only its LocalQueue when it is created.
func (m *Mutator) tolerateQueue(namespace string, pod *corev1.Pod) {
	if len(m.Tenants) == 0 {
		return
	}
	tenant := nodegroup.Tenant{ClusterQueue: pod.Labels[queues.ClusterQueueLabel]}
	local := queues.Name{Kind: queues.LocalQueue, Namespace: namespace, Name: pod.Labels[queues.QueueLabel]}
	if tenant.ClusterQueue == "" && local.Name != "" {
		if q := m.QuotaLister.Latest().Queues.Get(local); q != nil {
			tenant.ClusterQueue = q.Object.Name
		}
	}
	if slices.Contains(m.Tenants, tenant) {
		admission.TolerateTenant(&pod.Spec, tenant)
	}
}

// Handle is the mutating webhook for pods.
func (m *Mutator) Handle(ctx context.Context, request webhook.Request) webhook.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return webhook.Errored(http.StatusBadRequest, err)
	}
	if err := m.AddTolerations(ctx, request.Namespace, &pod.Spec); err != nil {
		return webhook.Denied(err.Error())
	}
	m.tolerateQueue(request.Namespace, &pod)
	if hollowhost.IsHollow(&pod) && len(pod.Spec.SchedulingGates) == 0 && pod.Spec.NodeName == "" {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: hollowhost.Gate}}
	}
	// A hollow kubelet would really send a lifecycle hook's request, to an address that is not the pod's.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Lifecycle = nil
		}
	}
	return webhook.Patched("", jsonpatch.NewOperation("replace", "/spec", &pod.Spec))
}
